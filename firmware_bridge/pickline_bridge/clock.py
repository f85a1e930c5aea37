"""Ties a remote clock to the host's, from the times at which its readings arrive."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from pickline_bridge.link import Reading
from pickline_bridge.messages import unix_ms

WRAP = 2**32
SLICE_S = 0.25
SLICES = 40
"""The least delayed reading of each slice is kept."""
MOST_DRIFT = 0.01
"""An Arduino's ceramic resonator is good to half of this."""
MOST_LAG_S = 0.04
"""A reading that comes this much later than expected was held up, or else the clock has paused."""
PAUSE_SHOWN_BY = 3
"""Readings in a row."""
DRIFT_SHOWN_BY = 5
"""The drift takes this many slices."""
AGREE_S = 0.002
LONG_S = 5.0
"""Until the slices span this long, a slice counts only if two of its readings agree."""
DRIFT_MATTERS_S = 2.0


def unix_ms_at_zero(clock: Callable[[], float] | None = None) -> float:
    """The wall clock when `clock`, by default the monotonic one, read 0.

    A thread that is held up between reading the two gets too small a value, so this is the best of three.
    """
    return max(unix_ms() - (clock or time.monotonic)() * 1000 for _ in range(3))


def between(earlier: int, later: int, wrap: int = WRAP) -> int:
    """Right across a counter's wrap, for readings under half its range apart."""
    return (later - earlier + wrap // 2) % wrap - wrap // 2


@dataclass(frozen=True, slots=True)
class ClockFit:
    """The line that turns a remote clock's times into the host's."""

    remote_s: float
    host_s: float
    """The same instant as `remote_s`."""
    drift: float
    """The host's seconds for one of the remote's, less 1."""
    jumps: int = 0
    """Rises when the clock is found elsewhere than expected. Times from before and after do not compare."""
    holds_until_s: float = math.inf
    """On the remote clock, while its drift is unknown."""

    @property
    def holds(self) -> bool:
        return self.remote_s < self.holds_until_s

    def to_host(self, remote_s: float) -> float:
        return self.host_s + (remote_s - self.remote_s) * (1 + self.drift)

    def to_remote(self, host_s: float) -> float:
        return self.remote_s + (host_s - self.host_s) / (1 + self.drift)

    def readings(self, count: int, boot: int) -> list[Reading]:
        """The encoder's reading, if its time is known. A jump of the clock breaks the series as a restart does."""
        return [Reading(self.host_s, count, boot + self.jumps * WRAP)] if self.holds else []


@dataclass(frozen=True, slots=True)
class _Lag:
    remote_s: float
    lag_s: float
    confirmed: bool = False
    """By another reading of its slice. On a busy host all are late, each by its own amount."""

    def best_with(self, other: "_Lag") -> "_Lag":
        best = other if other.lag_s < self.lag_s else self
        return replace(best, confirmed=True) if abs(other.lag_s - self.lag_s) < AGREE_S else best


class RemoteClock:
    """An estimator of another device's clock: its offset and its drift against the host's.

    A reading can only be delayed, so the true line runs under them all, as near to them as it can.
    Readings that stay late look just like a clock that has paused. To take them for that would shift every time by
    the delay, so they count only if they were asked for and answered promptly, or after ten seconds of nothing better.
    """

    def __init__(self) -> None:
        self._lags: deque[_Lag] = deque(maxlen=SLICES)
        self._earlier: ClockFit | None = None
        """From the start of the last slice, so that a jump in several steps shows too."""
        self._behind = 0

    def fit(self, remote_s: float, heard_s: float, asked_s: float = -math.inf) -> ClockFit:
        """`asked_s` is when the reading was asked for, if it was."""
        before = self._earlier
        if before is None:
            return self._refit(remote_s, heard_s, jumps=0)
        expected_s = before.to_host(remote_s)
        self._behind = self._behind + 1 if asked_s - expected_s > MOST_LAG_S else 0
        if self._behind >= PAUSE_SHOWN_BY or not 0 <= remote_s - self._lags[-1].remote_s < SLICE_S * SLICES:
            self._lags.clear()
        elif heard_s - expected_s > MOST_LAG_S:
            return replace(before, remote_s=remote_s, host_s=expected_s)
        elif expected_s - heard_s > MOST_LAG_S:
            self._lags.clear()
        jumped = abs(heard_s - expected_s) > MOST_LAG_S
        return self._refit(remote_s, heard_s, before.jumps + jumped)

    def _refit(self, remote_s: float, heard_s: float, jumps: int) -> ClockFit:
        lags = self._lags
        latest = _Lag(remote_s, heard_s - remote_s)
        same_slice = bool(lags) and lags[-1].remote_s // SLICE_S == remote_s // SLICE_S
        lags.append(lags.pop().best_with(latest) if same_slice else latest)
        first_s = lags[0].remote_s
        # The last slice may yet improve.
        usable = [each for each in list(lags)[:-1] if each.confirmed or remote_s - first_s > LONG_S]
        known = len(usable) >= DRIFT_SHOWN_BY
        drift = min(max(_slope(usable), -MOST_DRIFT), MOST_DRIFT) if known else 0
        host_s = remote_s + min(each.lag_s + drift * (remote_s - each.remote_s) for each in lags)
        fit = ClockFit(remote_s, host_s, drift, jumps, math.inf if known else first_s + DRIFT_MATTERS_S)
        if not same_slice:
            self._earlier = fit
        return fit


def _slope(lags: list[_Lag]) -> float:
    """Of the edge of the lower convex hull that lies under the middle."""
    middle_s = (lags[0].remote_s + lags[-1].remote_s) / 2
    hull: list[_Lag] = []
    for each in lags:
        while len(hull) > 1 and _rise(hull[-2], hull[-1]) >= _rise(hull[-1], each):
            hull.pop()
        hull.append(each)
    after = next(index for index, each in enumerate(hull) if each.remote_s > middle_s)
    return _rise(hull[after - 1], hull[after])


def _rise(first: _Lag, second: _Lag) -> float:
    return (second.lag_s - first.lag_s) / (second.remote_s - first.remote_s)
