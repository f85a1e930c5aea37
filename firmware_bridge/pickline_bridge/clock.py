"""Ties a remote clock to the host's, from the times at which its readings arrive."""

from collections import deque
from dataclasses import dataclass

WRAP = 2**32
SLICE_S, SLICES = 0.25, 40
"""The least delayed reading of each slice is kept."""
MOST_DRIFT = 0.01
"""An Arduino's ceramic resonator is good to half of this."""
MOST_LAG_S = 0.04
"""When every reading of three slices is this much later than before, the clock has paused or been set back."""


def between(earlier: int, later: int, wrap: int = WRAP) -> int:
    """Right across a counter's wrap, for readings under half its range apart."""
    return (later - earlier + wrap // 2) % wrap - wrap // 2


@dataclass(frozen=True, slots=True)
class Fit:
    remote_s: float
    host_s: float
    """The same instant as `remote_s`."""
    drift: float
    """The host's seconds for one of the remote's, less 1."""

    def to_host(self, remote_s: float) -> float:
        return self.host_s + (remote_s - self.remote_s) * (1 + self.drift)

    def to_remote(self, host_s: float) -> float:
        return self.remote_s + (host_s - self.host_s) / (1 + self.drift)


class RemoteClock:
    """A reading can only be delayed, so the true line runs under them all, as near to them as it can."""

    def __init__(self) -> None:
        self._lags: deque[tuple[float, float]] = deque(maxlen=SLICES)

    def fit(self, remote_s: float, heard_s: float) -> Fit:
        lags, point = self._lags, (remote_s, heard_s - remote_s)
        if lags and not 0 <= remote_s - lags[-1][0] < SLICE_S * SLICES:
            lags.clear()
        if lags and lags[-1][0] // SLICE_S == remote_s // SLICE_S:
            lags[-1] = min(lags[-1], point, key=lambda each: each[1])
        else:
            lags.append(point)
        behind = len(lags) > 3 and min(lags[-1][1], lags[-2][1], lags[-3][1]) - lags[-4][1] > MOST_LAG_S
        # Readings that were only held up come all at once.
        if behind and heard_s - sum(lags[-3]) > SLICE_S:
            self._lags = lags = deque(list(lags)[-3:], SLICES)
        drift = min(max(self._slope(), -MOST_DRIFT), MOST_DRIFT) if len(lags) > 4 else 0
        return Fit(remote_s, remote_s + min(lag + drift * (remote_s - at) for at, lag in lags), drift)

    def _slope(self) -> float:
        """Of the edge of the lower convex hull that lies under the middle."""
        middle, hull = (self._lags[0][0] + self._lags[-1][0]) / 2, list[tuple[float, float]]()
        for point in self._lags:
            while len(hull) > 1 and _rise(hull[-2], hull[-1]) >= _rise(hull[-1], point):
                hull.pop()
            hull.append(point)
        after = next(index for index, (at, _) in enumerate(hull) if at > middle)
        return _rise(hull[after - 1], hull[after])


def _rise(first: tuple[float, float], second: tuple[float, float]) -> float:
    return (second[1] - first[1]) / (second[0] - first[0])
