"""A line's config, and what operators have switched since it was written."""
