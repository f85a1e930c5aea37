"""The files of `pickline evaluate --report`."""
