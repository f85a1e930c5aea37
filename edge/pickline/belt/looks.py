"""When to run the network: by distance, not by frame."""

import math
from dataclasses import dataclass

from pickline.arrays import Image
from pickline.belt.position import Position
from pickline.vision.detections import Detections

LOOKS_PER_PIECE = 3
SECOND_LOOK_MM, SECOND_LOOK_S = 15.0, 0.3


@dataclass(frozen=True, slots=True)
class Look:
    time_s: float
    travel_mm: float
    image: Image
    """The window, as the detector saw it."""
    detections: Detections
    """Boxes in the window's millimetres."""
    last_from_mm: float
    """For a piece whose centre is past this x, no later look would come in time."""


class LookSchedule:
    def __init__(self, length_mm: float, reach_mm: float = math.inf, notice_s: float = 0) -> None:
        """The first picker's reach starts at `reach_mm`, and it needs `notice_s` before a piece gets there."""
        self._length_mm, self._reach_mm, self._notice_s = length_mm, reach_mm, notice_s
        self._latest: Position | None = None
        self._taken = 0

    def due(self, position: Position, time_s: float, frame_s: float) -> bool:
        """Whether the next frame, `frame_s` on, would come too late for the next look."""
        # What is about to leave the window at the start needs a second look soon, or it counts as a ghost.
        if self._latest is None:
            return True
        if self._taken < 2:
            moved_mm = position.travel_at(time_s) - self._latest.travel_mm
            return moved_mm >= SECOND_LOOK_MM or time_s - self._latest.time_s >= SECOND_LOOK_S
        if not position.speed_mm_s:
            # One look as the belt comes to rest, and none while it runs back over what has been seen.
            return self._latest.speed_mm_s > 0 and position.travel_mm >= self._latest.travel_mm - 1
        return position.travel_at(time_s + frame_s) > self._latest.travel_mm + self.step_mm(position)

    def take(self, position: Position) -> float:
        """Counts a look, and gives its `last_from_mm`."""
        self._latest, self._taken = position, self._taken + 1
        return (LOOKS_PER_PIECE - 1) * self.step_mm(position)

    def step_mm(self, position: Position) -> float:
        in_time_mm = self._reach_mm - position.speed_mm_s * self._notice_s
        return min(max(in_time_mm, self._length_mm / 2), self._length_mm) / LOOKS_PER_PIECE
