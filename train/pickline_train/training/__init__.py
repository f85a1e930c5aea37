"""Training runs: their plans, loops, losses and optimisers."""
