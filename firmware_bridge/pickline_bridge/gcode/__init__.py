"""A gantry or a delta on GRBL or Marlin, driven with G-code over a serial port."""
