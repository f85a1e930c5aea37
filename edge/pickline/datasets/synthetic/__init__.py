"""Composed scenes of any waste on any belt, from which the shipped models learn."""
