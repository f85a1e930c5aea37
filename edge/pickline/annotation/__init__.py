"""The annotated video: what the line found, drawn on the frames that it saw."""
