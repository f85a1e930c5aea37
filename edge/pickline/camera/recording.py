"""Recorded frames as a source: at full speed, or played in real time."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import replace

from pickline.camera.frame import Frame, Source
from pickline.errors import PicklineError


class Recording:
    live = False
    problem = None

    def __init__(self, name: str, frames: Iterator[Frame]) -> None:
        self._name, self._frames = name, frames
        self._first = next(frames, None)
        if self._first is None:
            raise PicklineError(f"{name} holds no frames. Give a video, or a folder of JPEG or PNG pictures.")
        self.size = self._first.picture.size

    def read(self, timeout_s: float) -> Frame:
        frame, self._first = self._first or next(self._frames, None), None
        if frame is None:
            raise EOFError
        if frame.picture.size != self.size:
            raise PicklineError(
                "{}: the frame at {:.2f} s is {}x{}, but the first is {}x{}.\nGive frames of one size.".format(
                    self._name, frame.time_s, *frame.picture.size, *self.size
                )
            )
        return frame

    def close(self) -> None:
        self._frames = iter(())


class Playback:
    """Makes a recording live: each frame comes at its time, and is dropped if the next is due already."""

    live = True
    problem = None

    def __init__(self, recording: Source) -> None:
        self._recording, self.size = recording, recording.size
        self.origin_s: float | None = None
        """`time.monotonic()` at the recording's time 0, which is the first read."""
        self._held: Frame | None = None
        self._previous_s = 0.0

    def read(self, timeout_s: float) -> Frame | None:
        self.origin_s = self.origin_s or time.monotonic()
        frame = self._held = self._held or self._next(self.origin_s)
        time_s = self.origin_s + frame.time_s
        time.sleep(min(max(time_s - time.monotonic(), 0), timeout_s))
        if time.monotonic() < time_s:
            return None
        self._held = None
        return replace(frame, time_s=time_s, decoded_s=time.monotonic())

    def close(self) -> None:
        self._recording.close()

    def _next(self, origin_s: float) -> Frame:
        # A decoder slower than real time never catches up, so the dropping has an end.
        give_up_s = time.monotonic() + 0.1
        while True:
            frame = self._recording.read(0)
            assert frame, "a recording always has its next frame"
            period_s, self._previous_s = frame.time_s - self._previous_s, frame.time_s
            if not period_s or not origin_s + frame.time_s + period_s < time.monotonic() < give_up_s:
                return frame


def frames_of(source: Source, most_s: float = math.inf) -> Iterator[Frame]:
    """A recording's frames, up to its end or to this time."""
    with contextlib.suppress(EOFError):
        while (frame := source.read(0)) and frame.time_s <= most_s:
            yield frame
