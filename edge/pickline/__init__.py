"""The device side of pickline: camera in, pick commands out."""

import os
import sys

# ONNX Runtime reads this once, at import, and otherwise reports usage to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Importing openvino reports the import to its maker, unless this package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
