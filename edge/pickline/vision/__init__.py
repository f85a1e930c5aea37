"""Models, runtimes, and the geometry that training and the device share."""
