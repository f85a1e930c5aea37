"""A running line: its config, its main loop and its events."""
