"""Machines in drone photos: found, placed on the map, and counted once."""
