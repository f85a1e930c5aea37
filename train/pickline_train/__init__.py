"""Networks and their training."""

import contextlib
import os
from pathlib import Path

OMP_THREADS = os.environ.get("OMP_NUM_THREADS", "")
"""As the user set it. Importing Ultralytics sets it to 1."""

# Ultralytics reads these at import. They stop its analytics, update checks and pip installs.
os.environ["YOLO_OFFLINE"] = "1"
os.environ["YOLO_AUTOINSTALL"] = "0"
_settings = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "pickline")
with contextlib.suppress(OSError):  # `pickline --help` imports this package, also for a user who has no home
    _settings.mkdir(parents=True, exist_ok=True)
os.environ.setdefault("YOLO_CONFIG_DIR", str(_settings))
