"""A simulated G-code gantry: its motors, the two firmwares, and the judge of what it takes."""
