"""The simulated line: belt, pieces, pickers, and the truth."""
