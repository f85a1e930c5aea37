"""The most valuable choice of pieces for one arm."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class PickWindow:
    """The time during which a piece can be grasped."""

    opens_s: float
    closes_s: float
    value: float
    busy_s: float


def best_schedule(windows: Sequence[PickWindow], free_s: float, price_per_s: float = 0) -> list[tuple[int, float]]:
    """The indices to take, each with its time. `windows` are in the order in which the pieces arrive.

    Pieces leave in the order in which they come, so with equal cycles some best schedule takes them in that
    order. It is then enough to keep the schedules that no other beats in both value and the time that the arm
    is free. Its time after the last piece's arrival costs `price_per_s`, as pieces not yet seen could use it.
    """
    front: list[tuple[float, float, tuple[tuple[int, float], ...]]] = [(free_s, 0, ())]
    for index, window in enumerate(windows):
        longer = [
            (at_s + window.busy_s, value + window.value, (*taken, (index, at_s)))
            for free, value, taken in front
            if (at_s := max(free, window.opens_s)) <= window.closes_s
        ]
        ranked = sorted(front + longer, key=lambda state: (state[0], -state[1]))
        front = []
        for state in ranked:
            if not front or state[1] > front[-1][1]:
                front.append(state)
    unseen_s = windows[-1].opens_s if windows else 0
    return list(max(front, key=lambda state: state[1] - price_per_s * max(state[0] - unseen_s, 0))[2])


def marginal_rate(rules: Iterable[tuple[float, float]], available_s: float) -> float:
    """Of pieces as (value, busy_s), taken best first: the value a second of the first for which no time is left."""
    for value, busy_s in sorted(rules, key=lambda rule: -rule[0] / rule[1]):
        if (available_s := available_s - busy_s) < 0:
            return value / busy_s
    return 0
