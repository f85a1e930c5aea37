"""The commands whose work follows the camera's picture. 4K has nine times the pixels of 720p."""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.commands.inputs import clip
from benchmarks.commands.timing import command
from tests.calibration.test_calibrate import config_for
from tests.support.sheet_camera import SheetCamera

SECONDS = 3
SHEET_MM = 384


def measure(folder: Path) -> None:
    for name, size in (("720p", (1280, 720)), ("4K", (3840, 2160))):
        video = clip(folder, size, SECONDS)
        command(f"doctor, {name}", "doctor", video.with_suffix(".toml"), statuses=(0, 1))
        command(f"try, {SECONDS} s of {name}", "try", video, "--out", folder / name)
    command("calibrate --sheet", "calibrate", "--sheet", folder / "sheet.pdf")
    camera = SheetCamera()
    for step_s in (0.1, 0.01):
        frames = folder / f"every-{step_s}"
        frames.mkdir()
        times_s = [*np.arange(0.2, 1.1, step_s), *np.arange(2, 5, step_s)]
        for number, time_s in enumerate(times_s):
            cv2.imwrite(str(frames / f"{number}.jpg"), camera.frame(time_s).picture.planes[0])
        line = config_for(camera, folder)
        options = "--source", frames, "--a-to-b-mm", SHEET_MM
        command(f"calibrate, {len(times_s)} frames of 720p", "calibrate", line, *options)
