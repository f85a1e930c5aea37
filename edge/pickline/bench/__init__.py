"""Timing, CPU and memory of a line on this device."""
