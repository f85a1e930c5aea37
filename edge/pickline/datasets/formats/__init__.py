"""Reads labelled photos in the formats that labelling tools write."""
