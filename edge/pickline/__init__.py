"""The device side of pickline: camera in, pick commands out."""

import os

# ONNX Runtime reads this once, at import, and otherwise reports usage to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
