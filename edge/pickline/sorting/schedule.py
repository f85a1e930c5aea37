"""The most valuable choice of pieces for one arm."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Chance:
    """The time during which a piece can be grasped."""

    opens_s: float
    closes_s: float
    value: float
    busy_s: float


def best_schedule(chances: Sequence[Chance], free_s: float) -> list[tuple[int, float]]:
    """The indices to take, each with its time. `chances` are in the order in which the pieces arrive.

    Pieces leave in the order in which they come, so with equal cycles some best schedule takes them in that
    order. It is then enough to keep the schedules that no other beats in both value and the time that the arm
    is free.
    """
    front: list[tuple[float, float, tuple[tuple[int, float], ...]]] = [(free_s, 0, ())]
    for index, chance in enumerate(chances):
        longer = [
            (at_s + chance.busy_s, value + chance.value, (*taken, (index, at_s)))
            for free, value, taken in front
            if (at_s := max(free, chance.opens_s)) <= chance.closes_s
        ]
        ranked, front = sorted(front + longer, key=lambda state: (state[0], -state[1])), []
        for state in ranked:
            if not front or state[1] > front[-1][1]:
                front.append(state)
    return list(front[-1][2])
