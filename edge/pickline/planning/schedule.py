"""The most valuable choice of pieces for one arm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class PickWindow:
    """The time during which a piece can be grasped."""

    opens_s: float
    closes_s: float
    value: float
    busy_s: float


class _Schedule(NamedTuple):
    free_s: float
    value: float
    taken: tuple[tuple[int, float], ...]


def best_schedule(
    windows: Sequence[PickWindow], free_s: float, cost_of_being_busy: Callable[[float], float] = lambda until_s: 0
) -> list[tuple[int, float]]:
    """The indices to take, each with its time. `windows` are in the order in which the pieces arrive.

    Pieces leave in the order in which they come, so with equal cycles some best schedule takes them in that
    order. It is then enough to keep the Pareto front of value and the time at which the arm is free again.
    """
    everything = _taking_all(windows, free_s)
    if everything and not cost_of_being_busy(everything.free_s):
        return list(everything.taken)
    front = [_Schedule(free_s, 0, ())]
    for index, window in enumerate(windows):
        longer = []
        for schedule in front:
            at_s = max(schedule.free_s, window.opens_s)
            if at_s <= window.closes_s:
                taken = (*schedule.taken, (index, at_s))
                longer.append(_Schedule(at_s + window.busy_s, schedule.value + window.value, taken))
        front = _pareto_front(front + longer)
    return list(max(front, key=lambda schedule: schedule.value - cost_of_being_busy(schedule.free_s)).taken)


def _taking_all(windows: Sequence[PickWindow], free_s: float) -> _Schedule | None:
    """None if the arm is too slow for that."""
    taken = []
    for index, window in enumerate(windows):
        at_s = max(free_s, window.opens_s)
        if at_s > window.closes_s:
            return None
        taken.append((index, at_s))
        free_s = at_s + window.busy_s
    return _Schedule(free_s, sum(window.value for window in windows), tuple(taken))


def _pareto_front(schedules: list[_Schedule]) -> list[_Schedule]:
    front: list[_Schedule] = []
    for schedule in sorted(schedules, key=lambda each: (each.free_s, -each.value)):
        if not front or schedule.value > front[-1].value:
            front.append(schedule)
    return front
