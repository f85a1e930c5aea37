"""Where a piece is between its looks, and before and after them."""

from collections.abc import Callable

import numpy as np

from pickline.annotation.passage import Passage
from pickline.arrays import Floats

ALONG = np.array([1, 0, 1, 0])
AGREEMENT = 2.0
"""The odometer agrees with a piece if neither has gone over this many times as far as the other."""
PACE_SHARE = 0.1
"""Of the window. A piece's own speed is measured over this much of its way."""
LEAST_SPEED_SHARE = 0.02
"""Of the window each second, so that no outline stays for good where its piece was last seen."""


class Course:
    """A piece's box at any time. It goes by the belt's travel where that can be trusted, and else by the clock."""

    def __init__(self, passage: Passage, travel_at: Callable[[float], float], length_mm: float) -> None:
        """`length_mm` is the window's."""
        self._passage = passage
        self._length_mm = length_mm
        self._times_s = passage.times_s
        self._boxes = passage.boxes
        self._travels_mm = np.array([travel_at(time_s) for time_s in passage.times_s])
        self._centres_mm = (passage.boxes[:, 0] + passage.boxes[:, 2]) / 2
        self._entry_mm_s = self._speed(self._times_s, self._centres_mm)
        self._exit_mm_s = self._speed(self._times_s[::-1], self._centres_mm[::-1])

    def box_at(self, time_s: float, travel_mm: float) -> Floats | None:
        """None before a piece that was put down in the window appeared."""
        later = int(np.searchsorted(self._times_s, time_s, side="right"))
        if later == len(self._times_s):
            return self._carried(-1, time_s, travel_mm, None if self._passage.reliable_exit else self._exit_mm_s)
        if later > 0:
            return self._between(later - 1, later, time_s, travel_mm)
        if not self._passage.came_from_upstream:
            return None
        return self._carried(0, time_s, travel_mm, None if self._passage.reliable_entry else self._entry_mm_s)

    def _between(self, earlier: int, later: int, time_s: float, travel_mm: float) -> Floats:
        belt_mm = self._travels_mm[later] - self._travels_mm[earlier]
        own_mm = self._centres_mm[later] - self._centres_mm[earlier]
        if own_mm / AGREEMENT < belt_mm < own_mm * AGREEMENT:
            share = np.clip((travel_mm - self._travels_mm[earlier]) / belt_mm, 0, 1)
        else:
            share = (time_s - self._times_s[earlier]) / (self._times_s[later] - self._times_s[earlier])
        return np.asarray(self._boxes[earlier] + share * (self._boxes[later] - self._boxes[earlier]))

    def _carried(self, look: int, time_s: float, travel_mm: float, speed_mm_s: float | None) -> Floats:
        """From a look, at this speed or else with the belt."""
        if speed_mm_s is None:
            return np.asarray(self._boxes[look] + ALONG * (travel_mm - self._travels_mm[look]))
        return np.asarray(self._boxes[look] + ALONG * speed_mm_s * (time_s - self._times_s[look]))

    def _speed(self, times_s: Floats, centres_mm: Floats) -> float:
        """From the first of these looks on. It is the fastest such stretch nearby, as a stop may lie in any."""
        least_mm = PACE_SHARE * self._length_mm
        speeds = [LEAST_SPEED_SHARE * self._length_mm]
        for start in np.flatnonzero(np.abs(centres_mm - centres_mm[0]) <= least_mm):
            ways_mm = np.abs(centres_mm[start:] - centres_mm[start])
            far_enough = np.flatnonzero(ways_mm >= least_mm)
            end = far_enough[0] if len(far_enough) else len(ways_mm) - 1
            if end > 0 and (start == 0 or len(far_enough)):
                speeds.append(ways_mm[end] / abs(times_s[start + end] - times_s[start]))
        return float(max(speeds))
