"""What an arm's time is worth to the pieces that the camera has not yet seen."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from pickline.arrays import Floats

HISTORY = 128
"""So many of the latest pieces stand for those to come."""
FUTURE = 128
"""The number of pieces in the imagined future."""
STEPS_A_CYCLE = 16
MOST_STEPS = 2000
LIGHT_LOAD = 0.25
"""An arm that is busy for a smaller share of the time has time to spare."""
WITHOUT_HINDSIGHT = 0.7
"""The imagined future is planned with hindsight, which the arm will not have. So only this share of a cost counts."""
REFRESH_AFTER = 0.25
"""The cost is worked out again when the history, or the belt's speed, has changed by this share."""


@dataclass(frozen=True, slots=True)
class Arrival:
    """A piece that the arm could have taken."""

    belt_mm: float
    value: float
    busy_s: float


class OpportunityCost:
    """The value that an arm forgoes, on average, by being busy for a time in which unseen pieces may come.

    It is found by a bootstrap. The latest pieces and their gaps are drawn into an imagined future, and dynamic
    programming gives the most that could be taken from that future, for each time at which the arm might be free.
    """

    def __init__(self, reach_mm: float) -> None:
        self._reach_mm = reach_mm
        self._history: deque[Arrival] = deque(maxlen=HISTORY)
        self._new = 0
        self._speed_mm_s = math.inf
        self._delays_s = self._costs = np.zeros(1)

    def __call__(self, busy_s: float) -> float:
        """`busy_s` counts from when the first unseen piece could come into reach."""
        return float(np.interp(busy_s, self._delays_s, self._costs))

    @property
    def contested(self) -> bool:
        """Whether so many pieces come that the arm's time has a cost."""
        return len(self._costs) > 1

    def note(self, arrival: Arrival) -> None:
        """A piece that is not the newest is known already."""
        if not self._history or arrival.belt_mm > self._history[-1].belt_mm:
            self._history.append(arrival)
            self._new += 1

    def refresh(self, speed_mm_s: float) -> None:
        same_speed = abs(speed_mm_s / self._speed_mm_s - 1) < REFRESH_AFTER
        if len(self._history) < 2 or (same_speed and self._new < REFRESH_AFTER * len(self._history)):
            return
        self._new = 0
        self._speed_mm_s = speed_mm_s
        places_mm, values, busy_s = np.array([(each.belt_mm, each.value, each.busy_s) for each in self._history]).T
        stay_s = self._reach_mm / speed_mm_s
        gaps_s = np.diff(places_mm) / speed_mm_s
        # A few pieces that came close together are weak evidence of a crowd.
        gaps_s *= 1 + stay_s / max(gaps_s.sum(), 1e-3) / len(gaps_s)
        if busy_s.mean() < LIGHT_LOAD * gaps_s.mean():
            self._delays_s = self._costs = np.zeros(1)
            return
        rng = np.random.default_rng(0)
        pieces = rng.permutation(FUTURE) % len(values)
        opens_s = np.cumsum(gaps_s[rng.permutation(FUTURE) % len(gaps_s)])
        self._delays_s, self._costs = _costs_of_delays(opens_s, stay_s, values[pieces], busy_s[pieces])


def _costs_of_delays(opens_s: Floats, stay_s: float, values: Floats, busy_s: Floats) -> tuple[Floats, Floats]:
    """Delays, and the mean value that each loses, over horizons all through the first half of this future."""
    longest_s = stay_s + busy_s.max()
    step_s = max(busy_s.min() / STEPS_A_CYCLE, (opens_s[-1] + longest_s) / MOST_STEPS)
    opens = np.round(opens_s / step_s).astype(int).tolist()
    cycles = np.maximum(np.round(busy_s / step_s), 1).astype(int).tolist()
    stay = round(stay_s / step_s)
    delays = stay + max(cycles) + 1
    # best[i, t] is the most that can be taken of the pieces from i on, by an arm that is free from step t.
    best = np.zeros((len(opens) + 1, opens[-1] + delays + 1), np.float32)
    for index in reversed(range(len(opens))):
        first, cycle, later = opens[index], cycles[index], best[index + 1]
        taking = values[index] + later[first + cycle : first + cycle + stay + 1]
        best[index] = later
        best[index, first : first + stay + 1] = np.maximum(later[first : first + stay + 1], taking)
        best[index, :first] = best[index, first]
    horizons = np.arange(opens[len(opens) // 2] + 1)
    unseen = np.searchsorted(opens, horizons)
    worth = best[unseen[:, None], horizons[:, None] + np.arange(delays)].mean(axis=0)
    return step_s * np.arange(delays), WITHOUT_HINDSIGHT * (worth[0] - worth)
