"""The pickline command. Heavy imports stay inside the commands, so that it starts quickly."""
