"""Writes pictures as an H.264 video in an MP4 file."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
import cv2

from pickline.arrays import Image, Size
from pickline.errors import PicklineError

TICK_S = Fraction(1, 90_000)
BT601 = 6
LIMITED_RANGE = 1
"""FFmpeg's numbers for the colours that OpenCV converts to."""

FOR_WATCHING: tuple[dict[str, str], dict[str, str]] = (
    {"preset": "ultrafast", "qp": "28", "x264-params": "cabac=1:deblock=0,0"},
    {},
)
FOR_RECORDING = (
    {"preset": "ultrafast", "crf": "18", "threads": "1", "g": "30"},
    {"movflags": "frag_keyframe+empty_moov"},
)
"""The encoder's options and the file's. CABAC and deblocking make a file a third smaller for little time.

A fixed quantiser spares the encoder the estimate of each frame's cost that a rate factor needs.

A recording is written in fragments, so that a crash loses only the last."""


class VideoWriter:
    """An MP4 file under way. Each picture keeps its own time, counted from the first."""

    def __init__(self, file: BinaryIO, name: Path, size: Size, options: tuple[dict[str, str], dict[str, str]]) -> None:
        """Both sides of `size` are even. `name` is the file's, for messages."""
        self._name = name
        self._container = av.open(file, "w", "mp4", container_options=options[1])
        self._stream = self._container.add_stream("libx264", 30, options[0])
        self._stream.codec_context.width, self._stream.codec_context.height = size
        self._stream.time_base = TICK_S
        self._stream.codec_context.time_base = TICK_S
        self._stream.codec_context.colorspace = BT601
        self._stream.codec_context.color_range = LIMITED_RANGE
        self.first_s: float | None = None
        """The time of the first picture."""
        self._latest_tick = -1

    def write(self, image: Image, time_s: float) -> None:
        if self.first_s is None:
            self.first_s = time_s
        self._latest_tick = max(round((time_s - self.first_s) / TICK_S), self._latest_tick + 1)
        planes: Image = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        frame.pts = self._latest_tick
        frame.time_base = TICK_S
        with self._explained():
            self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._explained(), self._container:
            self._container.mux(self._stream.encode(None))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            raise PicklineError(
                f"{self._name}: cannot write the video: {error.strerror}. Check that the disk has room."
            ) from error


def even(size: Size) -> Size:
    """The nearest size that H.264 can hold, and no larger."""
    return max(size[0] // 2 * 2, 2), max(size[1] // 2 * 2, 2)
