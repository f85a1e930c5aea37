"""Three motors under a look-ahead planner, worked out a millisecond at a time.

The link predicts a machine's motion by formula. This shares none of that code, so that it can prove it wrong.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

STEP_S = 0.001
PLANNER_BLOCKS = 15
SHORTEST_MM = 0.002

Place = tuple[float, ...]


@dataclass(frozen=True, slots=True)
class AxisSettings:
    """The limits of a machine's X, Y and Z."""

    speeds_mm_s: Place
    accelerations_mm_s2: Place
    travel_mm: Sequence[tuple[float, float]]
    junction_deviation_mm: float = 0.01

    def holds(self, place: Place) -> bool:
        return all(least <= value <= most for value, (least, most) in zip(place, self.travel_mm, strict=True))


@dataclass(slots=True)
class _Block:
    end: Place
    direction: Place
    left_mm: float
    speed_mm_s: float
    acceleration: float
    most_entry_mm_s: float
    exit_mm_s: float = 0
    begun: bool = False


class Axes:
    """The motors and the queue of moves. Corners are taken by the rule of junction deviation."""

    def __init__(self, settings: AxisSettings, replans_under_way: bool) -> None:
        """GRBL raises the exit speed of the move under way when more moves come, and Marlin does not."""
        self.settings = settings
        self._replans_under_way = replans_under_way
        self._blocks: deque[_Block] = deque()
        self.place: Place = tuple((least + most) / 2 for least, most in settings.travel_mm)
        self.speed_mm_s = 0.0

    @property
    def queued(self) -> int:
        return len(self._blocks)

    @property
    def target(self) -> Place:
        return self._blocks[-1].end if self._blocks else self.place

    def add(self, end: Place, speed_mm_s: float) -> None:
        length_mm = math.dist(self.target, end)
        if length_mm < SHORTEST_MM:
            return
        direction = tuple((b - a) / length_mm for a, b in zip(self.target, end, strict=True))
        speed_mm_s = min(speed_mm_s, _most_along(direction, self.settings.speeds_mm_s))
        acceleration = _most_along(direction, self.settings.accelerations_mm_s2)
        entry_mm_s = 0.0
        if self._blocks:
            before = self._blocks[-1]
            entry_mm_s = min(speed_mm_s, before.speed_mm_s, self._junction_mm_s(before.direction, direction))
        self._blocks.append(_Block(end, direction, length_mm, speed_mm_s, acceleration, entry_mm_s))
        self._plan()

    def stop(self) -> None:
        self._blocks.clear()
        self.speed_mm_s = 0

    def step(self) -> None:
        if not self._blocks:
            return
        block = self._blocks[0]
        change_mm_s = block.acceleration * STEP_S
        left_mm = max(block.left_mm - self.speed_mm_s * STEP_S, 0)
        braking_mm_s = math.sqrt(block.exit_mm_s**2 + 2 * block.acceleration * left_mm)
        speed_mm_s = max(min(self.speed_mm_s + change_mm_s, block.speed_mm_s, braking_mm_s), change_mm_s)
        self._move_by((self.speed_mm_s + speed_mm_s) / 2 * STEP_S)
        self.speed_mm_s = speed_mm_s if self._blocks else 0

    def _move_by(self, distance_mm: float) -> None:
        while self._blocks and distance_mm >= self._blocks[0].left_mm:
            ended = self._blocks.popleft()
            distance_mm -= ended.left_mm
            self.place = ended.end
        if self._blocks:
            block = self._blocks[0]
            block.begun = True
            block.left_mm -= distance_mm
            self.place = tuple(
                end - block.left_mm * share for end, share in zip(block.end, block.direction, strict=True)
            )

    def _plan(self) -> None:
        """Backwards from a stop at the end of the last move."""
        exit_mm_s = 0.0
        for block in reversed(self._blocks):
            if self._replans_under_way or not block.begun:
                block.exit_mm_s = exit_mm_s
            exit_mm_s = min(block.most_entry_mm_s, math.sqrt(exit_mm_s**2 + 2 * block.acceleration * block.left_mm))

    def _junction_mm_s(self, before: Place, after: Place) -> float:
        change = math.dist(before, after)
        if change < 1e-3:
            return math.inf
        towards = tuple((b - a) / change for a, b in zip(before, after, strict=True))
        sine = math.sqrt(max(1 - change**2 / 4, 0))  # of half the angle between the two moves
        radius_mm = self.settings.junction_deviation_mm * sine / (1 - sine)
        return math.sqrt(_most_along(towards, self.settings.accelerations_mm_s2) * radius_mm)


def _most_along(direction: Place, limits: Place) -> float:
    return min(limit / abs(share) for limit, share in zip(limits, direction, strict=True) if abs(share) > 1e-9)
