"""`pickline try`: from a video with no config to a line that counts its pieces."""
