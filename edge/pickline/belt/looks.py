"""When to run the network: by distance while the travel is reliable, and otherwise whenever the picture changes."""

from dataclasses import dataclass

from pickline.belt.deadline import Deadline
from pickline.belt.position import Position

LOOKS_PER_PIECE = 3
FOLLOW_UP, FOLLOW_UP_S = 0.023, 0.3
"""The first look of a run is followed by another after this share of the window, or this time."""
CLOSE_STEP, EMPTY_STEP = 0.07, 0.2
"""Of the window, between close looks: with pieces in view, which can then be matched with no odometer, and without."""
LONGEST_WAIT_S, BLIND_WAIT_S = 0.25, 0.06
"""Between close looks at a picture that changes: while the speed is about known, and while it is not."""
SPARE_WAIT_S = 0.4
"""Between looks at a doubtful piece, on a belt so slow that looks by distance are rarer."""
UNCHANGED_WAIT_S = 1.0
"""Between looks at a belt of unknown speed whose picture does not change. A piece may be as grey as the belt."""


@dataclass(frozen=True, slots=True)
class Stretch:
    """What the odometer says of the way from one look to the next."""

    length_mm: float
    """An estimate if the position was lost on the way."""
    reliable: bool
    independent: bool = False
    """Whether the length came from something other than the pieces: an encoder, a set speed or the belt's grain.

    Only then can the way that a piece moves between the looks show its height.
    """


class LookSchedule:
    """The rules for which frames get a look."""

    def __init__(self, length_mm: float, deadline: Deadline) -> None:
        """`deadline` is that of the first picker."""
        self._length_mm = length_mm
        self._deadline = deadline
        self._latest: Position | None = None
        self._taken_in_run = 0
        self._correction_mm = 0.0
        """What the travel since the latest look lacks, by the present run's odometer."""
        self._reliable = True
        self._independent = True

    def note_reading(self, before: Position | None, position: Position, reliable: bool, sees_belt: bool) -> None:
        self._reliable = self._reliable and reliable
        self._independent = self._independent and position.independent
        if before and position.losses != before.losses:
            looked_mm = self._latest.travel_mm if self._latest else 0
            self._correction_mm += max(before.travel_at(position.time_s), before.travel_mm) - looked_mm
            self._latest = None
            self._taken_in_run = 0
            self._reliable = False
            self._independent = False
        elif before and not (reliable or sees_belt):
            # One reflection that went upstream is no reason to guess that the belt goes on running backwards.
            self._correction_mm += max(before.travel_mm - position.travel_mm, 0)

    def due(self, position: Position, time_s: float, frame_s: float) -> bool:
        """Whether the next frame, `frame_s` on, would come too late for the next look by distance."""
        # What is about to leave the window at the start needs another look soon, or it counts as a ghost.
        if self._latest is None:
            return True
        if self._taken_in_run < 2:
            moved_mm = position.travel_at(time_s) - self._latest.travel_mm
            return moved_mm >= FOLLOW_UP * self._length_mm or time_s - self._latest.time_s >= FOLLOW_UP_S
        if not position.speed_mm_s:
            # One look as the belt comes to rest, and none while it runs back over what has been seen.
            return self._latest.speed_mm_s > 0 and position.travel_mm >= self._latest.travel_mm - 1
        return position.travel_at(time_s + frame_s) > self._latest.travel_mm + self.step_mm(position)

    def close_look_due(self, position: Position, sees_belt: bool, sees_pieces: bool, pieces_mm_s: float) -> bool:
        """Whether a picture that has changed needs a look. `pieces_mm_s` is the speed at which pieces last moved."""
        if self._reliable or self._latest is None:
            return False
        waited_s = position.time_s - self._latest.time_s
        moved = waited_s * max(abs(position.speed_mm_s), pieces_mm_s) / self._length_mm
        if not sees_belt or position.speed_mm_s <= 0:
            return moved >= CLOSE_STEP or waited_s >= BLIND_WAIT_S
        if not sees_pieces:
            return moved >= EMPTY_STEP or waited_s >= LONGEST_WAIT_S
        return moved >= CLOSE_STEP or waited_s >= (LONGEST_WAIT_S if pieces_mm_s else BLIND_WAIT_S)

    def can_spare_a_look(self, position: Position) -> bool:
        """Whether the belt is so slow that a look out of turn costs next to nothing, and would show something new."""
        if self._latest is None or position.time_s - self._latest.time_s < SPARE_WAIT_S:
            return False
        return position.travel_mm - self._latest.travel_mm >= CLOSE_STEP * self._length_mm

    def overdue(self, position: Position) -> bool:
        """Whether a belt that the picture does not show has gone without a look for too long."""
        if self._reliable or self._latest is None:
            return False
        return position.time_s - self._latest.time_s >= UNCHANGED_WAIT_S

    def take(self, position: Position) -> Stretch:
        """Counts a look."""
        looked_mm = self._latest.travel_mm if self._latest else 0
        stretch = Stretch(self._correction_mm + position.travel_mm - looked_mm, self._reliable, self._independent)
        self._latest = position
        self._correction_mm = 0
        self._reliable = True
        self._independent = True
        self._taken_in_run += 1
        return stretch

    def step_mm(self, position: Position) -> float:
        in_time_mm = self._deadline.last_look_mm(position.speed_mm_s)
        return min(max(in_time_mm, self._length_mm / 2), self._length_mm) / LOOKS_PER_PIECE
