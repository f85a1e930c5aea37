"""Records a live source's frames."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pickline.arrays import Size
from pickline.camera.frame import Frame
from pickline.camera.scaling import resized
from pickline.camera.writer import FOR_RECORDING, VideoWriter


class Recorder:
    """Writes frames to a video at one size, each at its capture time."""

    def __init__(self, writer: VideoWriter, size: Size) -> None:
        self._writer, self._size = writer, size
        self.frames = 0

    @property
    def first_s(self) -> float:
        """The capture time of the video's first frame."""
        return self._writer.first_s or 0

    def write(self, frame: Frame) -> None:
        self._writer.write(resized(frame.picture, self._size), frame.time_s)
        self.frames += 1


@contextmanager
def recording_to(path: Path, size: Size) -> Iterator[Recorder]:
    """The file is new, and is removed again if no frame comes."""
    with path.open("xb", buffering=0) as file, closing(VideoWriter(file, path, size, FOR_RECORDING)) as writer:
        try:
            yield Recorder(writer, size)
        finally:
            if writer.first_s is None:
                path.unlink()
