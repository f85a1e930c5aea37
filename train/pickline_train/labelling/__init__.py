"""Labels without drawing: pretrained models find, outline and name the pieces in photos."""
