"""From a printed sheet to a line's geometry."""
