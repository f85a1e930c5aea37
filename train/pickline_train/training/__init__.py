"""Training runs on a user's photos: their plans, their tasks and their loop."""
