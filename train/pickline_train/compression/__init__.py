"""Makes a trained network small and fast enough for a device: pruning, timing, and the way to the export."""
