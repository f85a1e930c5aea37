"""From a trained network to one checked, self-describing ONNX file."""
