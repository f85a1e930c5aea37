"""The line's history, in SQLite."""
