"""A folder of frames, in the order of the numbers in their names."""

import time
from collections.abc import Iterator
from pathlib import Path

from pickline.camera.frame import Frame, Picture
from pickline.photos import photos_in, read_photo


def folder_frames(folder: Path, fps: float) -> Iterator[Frame]:
    for number, path in enumerate(photos_in(folder)):
        yield Frame(Picture((read_photo(path),)), number / fps, time.monotonic())
