"""Calibration's true error on simulated cameras, tilted and distorted, over the whole window.

python -m benchmarks.calibration
"""

import tempfile
from pathlib import Path
from unittest.mock import patch

from pickline.calibration import session
from pickline.camera.recording import Recording
from pickline.config.file import rewrite_config
from pickline.daemon.config_file import load_config
from tests.calibration.test_calibrate import config_for, window_in
from tests.support.sheet_camera import SheetCamera

CAMERAS = {
    "720p, tilted by 17 degrees, k1 = -0.22, A4": {},
    "1080p, by 25 degrees, k1 = -0.3, A3": {
        "size": (1920, 1080),
        "tilt": (-20, 15, -8),
        "bend": (-0.3, 0.1, 0, 0.0005),
        "height_mm": 1000,
        "paper": "a3",
    },
    "720p, by 8 degrees, k1 = 0.1, A4": {"tilt": (8, 2, 175), "bend": (0.1, 0, -0.0005, 0)},
}

if __name__ == "__main__":
    for name, optics in CAMERAS.items():
        camera = SheetCamera(**optics)
        with (
            tempfile.TemporaryDirectory() as folder,
            patch.object(session, "open_source", return_value=Recording("sheet", camera.frames())),
        ):
            path = config_for(camera, Path(folder))
            changes, errors = session.calibrate(load_config(path), camera.sheet.marks_mm[1, 0], 600, [], input)
            rewrite_config(path, changes)
            print(f"{name}: worst {camera.worst_error_mm(window_in(path, camera)):.2f} mm, reported {errors['camera']}")
