"""Frames with their capture time, from cameras and recordings."""
