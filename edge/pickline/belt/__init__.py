"""Where the belt is in the picture, how far it has moved, and when to look at it."""
