"""The true capture times in a stream that repeats frames, such as 25 fps sent as 30.

Such a stream stamps each picture with the next of its own ticks, which is up to a frame late. The rhythm of the
repeats gives the sensor's period, and no picture can have been taken after its stamp.
"""

import math
import statistics
from collections import deque
from dataclasses import dataclass

LONGEST_CYCLE_S = 2.0
KEPT_CYCLES, LEAST_CYCLES = 12, 2
DROPPED = 1.5
"""A gap of more frames than this has lost some, which may have been repeats."""
LATE_BIAS = 1.002
"""Times that creep later are pulled back by the least delayed picture, to which the camera's delay refers."""


@dataclass(frozen=True, slots=True)
class _Cycle:
    """From the first new picture after a repeat, to the next such."""

    seconds: float
    pictures: int


class Cadence:
    """The rhythm in which a stream repeats its frames, if it has one. Give it every frame, as new or as a repeat."""

    def __init__(self) -> None:
        self._gaps_s: deque[float] = deque(maxlen=5)
        self._stamp_s = -math.inf
        self._cycles: deque[_Cycle] = deque(maxlen=KEPT_CYCLES)
        self._cycle_began_s: float | None = None
        self._pictures = 0
        """The new ones since the latest repeat."""
        self._after_repeat = False
        self._period_s: float | None = None
        self._taken_s = -math.inf
        self.has_seen_repeats = False

    @property
    def is_known(self) -> bool:
        return self._period_s is not None

    def expects_repeat(self, stamp_s: float) -> bool:
        """Whether the sensor can have taken no new picture by this stamp."""
        return self._period_s is not None and stamp_s - self._taken_s < self._period_s / LATE_BIAS**4

    def note_repeat(self, stamp_s: float) -> None:
        self._note_stamp(stamp_s)
        self._after_repeat = True
        self.has_seen_repeats = True

    def time_of_new(self, stamp_s: float) -> float:
        """The capture time of a picture that differs from the one before."""
        self._note_stamp(stamp_s)
        if self._after_repeat:
            self._close_cycle(stamp_s)
        self._pictures += 1
        if self._period_s and self._pictures > 3 * max(cycle.pictures for cycle in self._cycles) + 2:
            self._cycles.clear()
            self._period_s = None
        return self._advance(stamp_s)

    def time_of_still(self, stamp_s: float) -> float:
        """The capture time of a picture in which nothing moves, so that it tells nothing of the rhythm."""
        self._note_stamp(stamp_s)
        self._break_cycle()
        return self._advance(stamp_s)

    def _note_stamp(self, stamp_s: float) -> None:
        gap_s = stamp_s - self._stamp_s
        self._stamp_s = stamp_s
        if gap_s > LONGEST_CYCLE_S:
            self._break_cycle()
            return
        self._gaps_s.append(gap_s)
        if self.has_seen_repeats and gap_s > DROPPED * statistics.median_low(self._gaps_s):
            self._break_cycle()

    def _break_cycle(self) -> None:
        self._cycle_began_s = None
        self._after_repeat = False
        self._pictures = 0

    def _close_cycle(self, stamp_s: float) -> None:
        if self._cycle_began_s is not None and stamp_s - self._cycle_began_s <= LONGEST_CYCLE_S:
            self._cycles.append(_Cycle(stamp_s - self._cycle_began_s, self._pictures))
            self._period_s = _period_of(self._cycles)
        self._break_cycle()
        self._cycle_began_s = stamp_s

    def _advance(self, stamp_s: float) -> float:
        if self._period_s is None:
            self._taken_s = stamp_s
            return stamp_s
        periods = max(math.floor((stamp_s - self._taken_s) / self._period_s + 0.05), 1)
        self._taken_s = min(self._taken_s + periods * self._period_s * LATE_BIAS, stamp_s)
        return self._taken_s


def _period_of(cycles: deque[_Cycle]) -> float | None:
    """None unless most of the cycles are alike, to within a picture. A stuttering link repeats frames at random."""
    usual = statistics.median_low(cycle.pictures for cycle in cycles)
    alike = [cycle for cycle in cycles if abs(cycle.pictures - usual) <= 1]
    if len(alike) < max(LEAST_CYCLES, 0.7 * len(cycles)):
        return None
    return sum(cycle.seconds for cycle in alike) / sum(cycle.pictures for cycle in alike)
