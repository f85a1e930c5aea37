"""Measures a model's results against labels."""
