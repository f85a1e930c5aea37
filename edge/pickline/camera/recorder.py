"""Records a live source's frames."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pickline.arrays import Size
from pickline.camera.frame import Frame
from pickline.camera.scaling import resized
from pickline.camera.writer import FOR_RECORDING, VideoWriter

MOST_BYTES = 2_000_000_000
LEAST_FREE_BYTES = 500_000_000
"""Left for the journal, besides room for a second video of the recording's size."""


class Recorder:
    """A recording under way, at one size and with each frame at its capture time. It ends when it is full."""

    def __init__(self, writer: VideoWriter, path: Path, size: Size) -> None:
        self._writer = writer
        self._path = path
        self._size = size
        self.frames = 0
        self.full: str | None = None
        """Why it takes no more frames."""

    @property
    def first_s(self) -> float:
        """The capture time of the video's first frame."""
        return self._writer.first_s or 0

    def write(self, frame: Frame) -> None:
        if self.full:
            return
        self._writer.write(resized(frame.picture, self._size), frame.time_s)
        self.frames += 1
        written = self._path.stat().st_size
        if written >= MOST_BYTES:
            self.full = f"its recording has reached {MOST_BYTES / 1e9:g} GB"
        elif shutil.disk_usage(self._path).free < written + LEAST_FREE_BYTES:
            self.full = "the disk is nearly full"


@contextmanager
def recording_to(path: Path, size: Size) -> Iterator[Recorder]:
    """The file is new, and is removed again if no frame comes."""
    with path.open("xb", buffering=0) as file, closing(VideoWriter(file, path, size, FOR_RECORDING)) as writer:
        try:
            yield Recorder(writer, path, size)
        finally:
            if writer.first_s is None:
                path.unlink()
