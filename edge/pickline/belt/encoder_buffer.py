"""An encoder's readings as a distance at any recent time."""

import bisect
from collections.abc import Iterable
from dataclasses import dataclass

from pickline_bridge.clock import between
from pickline_bridge.link import Reading

SILENT_AFTER_S = 0.25
KEPT_S = 4.0
"""More than the longest delay of a camera."""
SPEED_SPAN_S = 0.15
FASTEST_MM_S = 10_000
STILL_MM_S = 4.0
HARDEST_MM_S2, JITTER_S, SLACK_MM = 20_000.0, 0.1, 5.0
"""No belt speeds up harder, and no reading is further off its time. A count that needs more has been reset."""


@dataclass(frozen=True, slots=True)
class Count:
    """An encoder's count at one time: raw, but with no wraps, and between whole numbers."""

    counts: float
    speed_mm_s: float
    resets: int


class EncoderBuffer:
    """An encoder's latest readings, unwrapped, from which the count at any recent time is interpolated."""

    def __init__(self, mm_per_count: float, bits: int) -> None:
        self.mm_per_count = mm_per_count
        self.bits = bits
        self._times: list[float] = []
        self._counts: list[int] = []
        self._boot = self._resets = 0

    def take(self, readings: Iterable[Reading]) -> None:
        times = self._times
        counts = self._counts
        for reading in readings:
            step = between(counts[-1], reading.count, 1 << self.bits) if counts else 0
            if counts and (reading.boot != self._boot or not self._possible(step, reading.time_s - times[-1])):
                self._resets += 1
                del times[:], counts[:]
            self._boot = reading.boot
            counts.append(counts[-1] + step if counts else reading.count % (1 << self.bits))
            # A better fit of the sender's clock can put a reading before the last one.
            times.append(max(reading.time_s, times[-1] + 1e-6) if times else reading.time_s)
        if times and times[-1] - times[0] > 2 * KEPT_S:
            old = bisect.bisect(times, times[-1] - KEPT_S) - 1
            del times[:old], counts[:old]

    def at(self, time_s: float) -> Count | None:
        """None where the readings do not tell."""
        times = self._times
        counts = self._counts
        after = min(bisect.bisect(times, time_s), len(times) - 1)
        if after < 1 or max(time_s - times[-1], times[after] - times[after - 1]) > SILENT_AFTER_S:
            return None
        rate = self._rate(after)
        if time_s >= times[after]:
            ahead_s = time_s - times[after]
            now = counts[after] + self._rate_ahead(after, ahead_s) * ahead_s
        else:
            share = (time_s - times[after - 1]) / (times[after] - times[after - 1])
            now = counts[after - 1] + share * (counts[after] - counts[after - 1])
        speed_mm_s = rate * self.mm_per_count
        return Count(now, speed_mm_s if abs(speed_mm_s) > STILL_MM_S else 0, self._resets)

    def _rate(self, last: int) -> float:
        times = self._times
        counts = self._counts
        first = max(bisect.bisect(times, times[last] - SPEED_SPAN_S) - 1, 0)
        return (counts[last] - counts[first]) / max(times[last] - times[first], 0.01)

    def _rate_ahead(self, last: int, ahead_s: float) -> float:
        """The mean rate from the last reading on. `_rate` is that of half a span ago, and the belt may speed up."""
        times = self._times
        rate = self._rate(last)
        earlier = bisect.bisect(times, times[last] - SPEED_SPAN_S) - 1
        if earlier < 1 or times[earlier] - times[0] < SPEED_SPAN_S:
            return rate
        span_s = times[last] - times[earlier]
        ahead = rate + (rate - self._rate(earlier)) / span_s * (span_s + ahead_s) / 2
        # A belt that brakes does not go on to run backwards.
        return ahead if ahead * rate > 0 else 0

    def _possible(self, step: int, elapsed_s: float) -> bool:
        speed_mm_s = self._rate(len(self._times) - 1) * self.mm_per_count
        elapsed_s = max(elapsed_s, 0)
        step_mm = step * self.mm_per_count
        turn_mm = HARDEST_MM_S2 * elapsed_s**2 / 2 + SLACK_MM
        half_range_mm = abs(self.mm_per_count) * 2 ** (self.bits - 1)
        # After a long silence, the count may have gone round unseen.
        if elapsed_s > SILENT_AFTER_S and elapsed_s * FASTEST_MM_S > half_range_mm:
            return False
        if self._times[-1] - self._times[0] < SPEED_SPAN_S:
            return abs(step_mm) <= FASTEST_MM_S * (elapsed_s + JITTER_S)
        # The speed is that of a while ago, so a belt that has just started may be well ahead of it.
        reach_mm = (abs(speed_mm_s) + 500) * (elapsed_s + JITTER_S) + turn_mm
        against = step_mm * speed_mm_s < 0 and abs(speed_mm_s) > 500
        return abs(step_mm) <= (turn_mm if against else reach_mm)
