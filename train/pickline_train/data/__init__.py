"""Training samples, their augmentation, and checks of their labels."""
