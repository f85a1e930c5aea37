"""Capture times for a live stream, whose timestamps start anywhere and whose frames arrive unevenly."""

import math

DRIFT = 5e-4
"""The most by which a camera's clock may run slow."""
SAME_CLOCK_S = 0.5
SETTLED_AFTER_S, UPSET_S = 0.2, 0.015
"""A stream begins with a burst of old frames, each of which moves the tie by more than the second."""


class StreamClock:
    """No frame arrives before it was taken, so the least delayed one ties the stream's clock to the host's."""

    def __init__(self) -> None:
        self._offset_s = math.inf
        self._stamp_s = self._upset_s = -math.inf
        self.settled = True
        """Whether the last capture time can be compared with the next ones."""

    def capture_time(self, stamp_s: float | None, arrived_s: float) -> float:
        if stamp_s is None:
            return arrived_s
        if 0 <= arrived_s - stamp_s < SAME_CLOCK_S:
            return stamp_s  # a V4L2 driver stamps frames with the host's own monotonic clock
        if self._offset_s - (arrived_s - stamp_s) > UPSET_S:
            self._upset_s = arrived_s
        self.settled = arrived_s - self._upset_s >= SETTLED_AFTER_S
        self._offset_s = min(self._offset_s + DRIFT * abs(stamp_s - self._stamp_s), arrived_s - stamp_s)
        self._stamp_s = stamp_s
        return stamp_s + self._offset_s
