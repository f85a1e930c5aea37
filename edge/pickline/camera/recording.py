"""Recorded frames as a source: at full speed, or played in real time."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import replace

from pickline.camera.frame import Frame, Source
from pickline.camera.interlacing import Deinterlacer
from pickline.camera.skipping import FrameSkipper
from pickline.errors import PicklineError

LONGEST_CATCH_UP_S = 0.1
"""A decoder that is slower than real time never catches up, so the dropping of frames has an end."""


class Recording:
    """A source that gives each of its frames in turn, as fast as they are read."""

    live = False
    problem = None

    def __init__(self, name: str, frames: Iterator[Frame], skipper: FrameSkipper | None = None) -> None:
        """`skipper` is the one that the frames' decoder goes by."""
        self._name = name
        self._frames = frames
        self._skipper = skipper or FrameSkipper()
        self._deinterlacer = Deinterlacer()
        self._first = next(frames, None)
        if self._first is None:
            raise PicklineError(f"{name} holds no frames. Give a video, or a folder of JPEG or PNG pictures.")
        self.size = self._first.picture.size

    def read(self, timeout_s: float) -> Frame:
        frame = self._first or next(self._frames, None)
        self._first = None
        if frame is None:
            raise EOFError
        if frame.picture.size != self.size:
            raise PicklineError(
                "{}: the frame at {:.2f} s is {}x{}, but the first is {}x{}.\nGive frames of one size.".format(
                    self._name, frame.time_s, *frame.picture.size, *self.size
                )
            )
        picture = self._deinterlacer.progressive(frame.picture)
        return frame if picture is frame.picture else replace(frame, picture=picture)

    def allow_gaps(self, longest_s: float) -> None:
        self._skipper.longest_gap_s = longest_s

    def close(self) -> None:
        self._frames = iter(())


class Playback:
    """A recording made live: each frame comes at its time, and is dropped if the next is due already."""

    live = True
    problem = None

    def __init__(self, recording: Source) -> None:
        self._recording = recording
        self.size = recording.size
        self.origin_s: float | None = None
        """`time.monotonic()` at the recording's time 0, which is the first read."""
        self._held: Frame | None = None
        self._previous_s = 0.0

    def read(self, timeout_s: float) -> Frame | None:
        self.origin_s = self.origin_s or time.monotonic()
        frame = self._held or self._next(self.origin_s)
        time_s = self.origin_s + frame.time_s
        time.sleep(min(max(time_s - time.monotonic(), 0), timeout_s))
        if time.monotonic() < time_s:
            self._held = frame
            return None
        self._held = None
        return replace(frame, time_s=time_s, decoded_s=time.monotonic())

    def allow_gaps(self, longest_s: float) -> None:
        self._recording.allow_gaps(longest_s)

    def close(self) -> None:
        self._recording.close()

    def _next(self, origin_s: float) -> Frame:
        give_up_s = time.monotonic() + LONGEST_CATCH_UP_S
        while True:
            frame = self._recording.read(0)
            assert frame, "a recording always has its next frame"
            period_s = frame.time_s - self._previous_s
            self._previous_s = frame.time_s
            now_s = time.monotonic()
            next_is_due = period_s > 0 and origin_s + frame.time_s + period_s < now_s
            if not next_is_due or now_s >= give_up_s:
                return frame


def frames_of(source: Source, most_s: float = math.inf) -> Iterator[Frame]:
    """A recording's frames, up to its end or to this time."""
    with contextlib.suppress(EOFError):
        while True:
            frame = source.read(0)
            if frame is None or frame.time_s > most_s:
                return
            yield frame
