"""The timestamps and arrival times of a stream's latest frames, and the line that runs under them."""

import itertools
import statistics
from collections import deque

RECENT_S = 3.0
HISTORY_POINTS = 60
"""Of each earlier second, only the least delayed frame is kept."""

Arrival = tuple[float, float]
"""A frame's timestamp, and the host's time when it arrived."""


class Arrivals:
    """A minute of a stream's frames. Their timestamps must rise."""

    def __init__(self) -> None:
        self._recent: list[Arrival] = []
        self._history: deque[Arrival] = deque(maxlen=HISTORY_POINTS)

    @property
    def span_s(self) -> float:
        """From the first arrival to the last."""
        if not self._recent:
            return 0
        first = self._history[0] if self._history else self._recent[0]
        return self._recent[-1][1] - first[1]

    def add(self, stamp_s: float, arrived_s: float) -> None:
        self._recent.append((stamp_s, arrived_s))

    def rate(self) -> float:
        """The slope of the lower convex hull, halfway through. No line under all the points is nearer to them."""
        middle_s = self._recent[-1][1] - self.span_s / 2
        hull = _lower_hull([*self._history, *self._recent])
        start, end = next(edge for edge in itertools.pairwise(hull) if edge[1][1] > middle_s)
        return (end[1] - start[1]) / (end[0] - start[0])

    def offset_s(self, rate: float) -> float:
        """The height of the line with this slope that touches the recent points."""
        return min(_offset_s(arrival, rate) for arrival in self._recent)

    def jitter_s(self, rate: float) -> float:
        """The median height above that line. The older half is left out, as it may hold a stream's first burst."""
        middle_s = (self._recent[0][1] + self._recent[-1][1]) / 2
        offsets = [_offset_s(arrival, rate) for arrival in self._recent if arrival[1] >= middle_s]
        return statistics.median(offsets) - self.offset_s(rate)

    def condense(self, rate: float) -> None:
        """Moves the oldest second to the history, if enough would remain."""
        end_s = self._recent[0][1] + 1
        if self._recent[-1][1] - end_s < RECENT_S:
            return
        oldest = [arrival for arrival in self._recent if arrival[1] < end_s]
        self._history.append(min(oldest, key=lambda arrival: _offset_s(arrival, rate)))
        del self._recent[: len(oldest)]

    def forget_history(self) -> None:
        self._history.clear()


def _offset_s(arrival: Arrival, rate: float) -> float:
    stamp_s, arrived_s = arrival
    return arrived_s - stamp_s * rate


def _lower_hull(points: list[Arrival]) -> list[Arrival]:
    """Andrew's monotone chain. OpenCV's hull is in single precision, which is too coarse for times."""
    hull: list[Arrival] = []
    for x, y in points:
        while len(hull) >= 2:
            x0, y0 = hull[-2]
            x1, y1 = hull[-1]
            if (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0):
                break
            hull.pop()
        hull.append((x, y))
    return hull
