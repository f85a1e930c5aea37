"""What the planner is told, and what it decides."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from pickline.belt.position import Position
from pickline.planning.grasp import Grasp
from pickline.planning.recipe import RecipeRule
from pickline.tracking.piece import Piece

TRANSIT_S = 0.03
"""Allowed for the link, on top of a picker's lead time."""
COMMIT_S = 0.08
"""An order goes out within this of the last moment, so that it rests on the freshest belt position."""
GRACE_S = 0.05
"""An order expires this long after it is due, which is as far as a picker's clock may be off."""
LONGEST_PULSE_S = 30.0
SPEED_CHANGED = "belt speed changed"

PieceState = Literal["picked", "missed", "unconfirmed", "not_wanted", "skipped"]


@dataclass(slots=True, eq=False)
class Candidate:
    """A wanted piece that nothing has touched."""

    piece: Piece
    rule: RecipeRule
    revision: int = 0
    """The first that its next order may carry."""
    not_for: frozenset[str] = frozenset()
    """Pickers that have refused it."""
    returned: tuple[str, str] | None = None
    """The last picker that gave it back, and why."""
    held_until_s: float = -math.inf
    """Until then, a picker that called itself late may still report that it took the piece."""
    grasps: dict[str, Grasp | None] = field(default_factory=dict)
    """By picker, once it has been worked out. None where the gripper finds no hold."""

    def is_open_to(self, picker: "Picker", now_s: float) -> bool:
        if picker.name in self.not_for or now_s < self.held_until_s:
            return False
        return not picker.objection_to(self)


@dataclass(frozen=True, slots=True)
class LanePulse:
    """The valves of an ejector row that open for a piece, and for how much belt."""

    first_lane: int
    last_lane: int
    length_mm: float
    counts: int | None
    """Its length on the encoder, if it is to be fired by count."""


@dataclass(frozen=True, slots=True)
class Order:
    """A decision that a picker is to act at `x_mm` at the time `due_s`."""

    candidate: Candidate
    picker: "Picker"
    due_s: float
    expires_s: float
    x_mm: float
    speed_mm_s: float
    count: int | None
    revision: int
    pulse: LanePulse | None = None
    withdrawn: str | None = None
    """The reason, once the order is taken back."""

    @property
    def piece(self) -> Piece:
        return self.candidate.piece

    @property
    def grasp(self) -> Grasp:
        """Where this picker takes hold of the piece."""
        return self.candidate.grasps.get(self.picker.name) or Grasp.of(self.piece)

    @property
    def done_s(self) -> float:
        """When the picker will have finished with it, at the latest."""
        pulse_s = min(self.pulse.length_mm / self.speed_mm_s, LONGEST_PULSE_S) if self.pulse else 0
        return self.expires_s + pulse_s + self.picker.busy_s(self.candidate.rule)


@dataclass(frozen=True, slots=True)
class Returned:
    """An order that ended with its piece untouched, so that the piece waits again."""

    order: Order
    result: str


@dataclass(frozen=True, slots=True)
class FinalState:
    """The one state in which a piece ends."""

    piece: Piece
    state: PieceState
    reason: str | None = None
    picker: str | None = None
    """The last one that had an order for it."""
    value: float = 0


class Picker(Protocol):
    """An arm or an ejector row, as the planner sees it."""

    name: str
    start_mm: float
    end_mm: float
    lead_s: float

    @property
    def notice_s(self) -> float:
        """How long before it acts a piece must be known."""

    def busy_s(self, rule: RecipeRule) -> float:
        """For how long a piece keeps it busy."""

    def objection_to(self, candidate: Candidate) -> str | None:
        """Why it cannot take the piece at any time."""

    def commit(self, waiting: Sequence[Candidate], position: Position, now_s: float) -> list[Order]:
        """The orders that can wait no longer. `waiting` is in the order of the grasp points, and the belt runs."""

    def review(self, order: Order, position: Position, now_s: float) -> Order:
        """The same order if it still holds, or else a corrected or a withdrawn one."""

    def release(self, order: Order) -> None:
        """Frees the time of an order that was never sent, or that the picker has confirmed as cancelled."""


def first_after(waiting: Sequence[Candidate], belt_mm: float) -> int:
    """The index of the first piece whose grasp point reached x = 0 at this travel or later."""
    return bisect.bisect_left(waiting, belt_mm, key=lambda candidate: candidate.piece.grasp_belt_mm)


def objection(piece: Piece, across_mm: tuple[float, float], payload_kg: float) -> str | None:
    """What any kind of picker may hold against a piece."""
    if piece.shape.buried:
        return "buried"
    if not piece.whole:
        return "partly seen"
    if not across_mm[0] <= piece.grasp_y_mm <= across_mm[1]:
        return "out of reach"
    if (piece.mass_kg or 0) > payload_kg:
        return "too heavy"
    return None
