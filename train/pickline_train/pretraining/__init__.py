"""Trains the shipped detector, segmenter and embedder, on scenes composed from openly licensed photos."""
