"""Capture times for a live stream, whose timestamps start anywhere and whose frames arrive unevenly."""

import math

DRIFT = 5e-4
"""The most by which a camera's clock may run slow."""
SAME_CLOCK_S = 0.5


class StreamClock:
    """No frame arrives before it was taken, so the least delayed one ties the stream's clock to the host's."""

    def __init__(self) -> None:
        self._offset_s = math.inf
        self._stamp_s = -math.inf

    def capture_time(self, stamp_s: float | None, arrived_s: float) -> float:
        if stamp_s is None:
            return arrived_s
        if 0 <= arrived_s - stamp_s < SAME_CLOCK_S:
            return stamp_s  # a V4L2 driver stamps frames with the host's own monotonic clock
        self._offset_s = min(self._offset_s + DRIFT * abs(stamp_s - self._stamp_s), arrived_s - stamp_s)
        self._stamp_s = stamp_s
        return stamp_s + self._offset_s
