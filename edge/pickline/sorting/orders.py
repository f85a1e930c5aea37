"""What the planner is told, and what it decides."""

import math
from dataclasses import dataclass
from typing import Literal

from pickline.sorting.piece import Piece

State = Literal["picked", "missed", "unconfirmed", "not_wanted", "skipped"]


@dataclass(frozen=True, slots=True)
class Arm:
    name: str
    start_mm: float
    end_mm: float
    cycle_s: float
    lead_s: float
    max_opening_mm: float = math.inf
    payload_kg: float = math.inf

    def objection_to(self, piece: Piece) -> str | None:
        if piece.shape.buried:
            return "buried"
        if piece.shape.grip_mm >= self.max_opening_mm:
            return "too wide"
        return "too heavy" if (piece.mass_kg or 0) > self.payload_kg else None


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
