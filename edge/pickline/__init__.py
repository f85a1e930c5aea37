"""The device side of pickline: camera in, pick commands out."""

import os
import sys

# ONNX Runtime reads this once, at import, and otherwise reports usage to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenCV reads this once too. A small file can unpack to more pixels than the device has memory.
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", "250000000")
# Importing openvino reports the import to its maker, unless this package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
