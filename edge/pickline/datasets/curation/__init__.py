"""Preparing a dataset: its checks, figures, split and blurred copy."""
