"""Training samples: their augmentation, their batches, and checks of their labels."""
