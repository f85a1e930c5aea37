"""Makes a trained network small enough for a device."""
