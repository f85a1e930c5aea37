"""Asks vision about the tracks that are pieces: their names, outlines and heights."""
