"""Checks of a line before it runs."""
