"""What the planner is told, and what it decides."""

from dataclasses import dataclass
from typing import Literal

from pickline.sorting.pieces import Piece

State = Literal["picked", "missed", "unconfirmed", "not_wanted", "skipped"]


@dataclass(frozen=True, slots=True)
class Arm:
    name: str
    start_mm: float
    end_mm: float
    cycle_s: float
    lead_s: float


@dataclass(frozen=True, slots=True)
class Want:
    """What the recipe says of a material."""

    bin: int
    value: float


@dataclass(frozen=True, slots=True)
class Order:
    """An arm is to grasp a piece at `x_mm` at the time `due_s`."""

    piece: Piece
    arm: Arm
    bin: int
    due_s: float
    x_mm: float
    speed_mm_s: float
    revision: int = 0
    withdrawn: str | None = None
    """The reason, once the order is taken back."""


@dataclass(frozen=True, slots=True)
class Fate:
    """The one state in which a piece ends."""

    piece: Piece
    state: State
    reason: str | None = None
    picker: str | None = None
    """The arm that had an order for it."""
