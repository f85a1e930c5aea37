"""Labelled photos: readers, splits, cut-outs and metrics."""
