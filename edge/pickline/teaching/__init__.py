"""`pickline teach`: from a batch or a labelled dataset to examples."""
