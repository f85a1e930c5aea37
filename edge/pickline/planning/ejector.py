"""A row of air valves or flaps across the belt: each piece has one moment, and any number can be taken at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pickline.belt.position import Position
from pickline.planning.orders import (
    COMMIT_S,
    GRACE_S,
    SPEED_CHANGED,
    TRANSIT_S,
    Candidate,
    LanePulse,
    Order,
    first_after,
    objection,
)
from pickline.planning.recipe import RecipeRule
from pickline.tracking.piece import Piece

CORRECT_PAST_MM = 2.0
COUNTED_AHEAD_S = 0.1
"""An order by count does not age, so it goes out this much earlier, and a hiccup of the host's costs no piece."""
COUNTED_GRACE_S = 1.0


@dataclass(slots=True, eq=False)
class Ejector:
    name: str
    start_mm: float
    lanes: int
    across_mm: tuple[float, float]
    lead_s: float
    bin: int | None = None
    """Where it throws. None if the recipes have but one."""
    least_pulse_s: float = 0
    payload_kg: float = math.inf
    by_count: bool = False
    """Whether its own controller counts the line's encoder."""
    end_mm: float = field(init=False)

    def __post_init__(self) -> None:
        self.end_mm = self.start_mm

    @property
    def notice_s(self) -> float:
        return self.lead_s + TRANSIT_S + COMMIT_S + COUNTED_AHEAD_S * self.by_count

    def busy_s(self, rule: RecipeRule) -> float:
        return 0

    def objection_to(self, candidate: Candidate) -> str | None:
        if self.bin not in (None, candidate.rule.bin):
            return "no picker"
        return objection(candidate.piece, self.across_mm, self.payload_kg)

    def commit(self, waiting: Sequence[Candidate], position: Position, now_s: float) -> list[Order]:
        earliest_mm, latest_mm = (position.travel_at(now_s + s) for s in (self.lead_s + TRANSIT_S, self.notice_s))
        return [
            self._order(candidate, position, candidate.revision)
            for candidate in waiting[first_after(waiting, earliest_mm - self.start_mm) :]
            if earliest_mm <= self._travel_for(candidate.piece) <= latest_mm
            and self.name not in candidate.not_for
            and not self.objection_to(candidate)
        ]

    def review(self, order: Order, position: Position, now_s: float) -> Order:
        travel_mm = self._travel_for(order.piece)
        if order.pulse and order.pulse.counts:
            holds = position.count_at(travel_mm) == order.count and position.travel_at(order.expires_s) > travel_mm
            return order if holds else replace(order, withdrawn=SPEED_CHANGED)
        if order.due_s - self.lead_s <= now_s or abs(position.travel_at(order.due_s) - travel_mm) <= CORRECT_PAST_MM:
            return order
        soon_mm, later_mm = (position.travel_at(now_s + s) for s in (self.lead_s, 2 * self.notice_s))
        if soon_mm < travel_mm < later_mm:
            return self._order(order.candidate, position, order.revision)
        return replace(order, withdrawn=SPEED_CHANGED)

    def _travel_for(self, piece: Piece) -> float:
        """At which the piece's front edge is at the row."""
        return piece.belt_mm - piece.length_mm / 2 + self.start_mm

    def _order(self, candidate: Candidate, position: Position, revision: int) -> Order:
        piece, travel_mm, speed = candidate.piece, self._travel_for(candidate.piece), position.speed_mm_s
        length_mm = max(piece.length_mm, self.least_pulse_s * speed)
        counts = position.counting.counts_in(length_mm) if self.by_count and position.counting else None
        due_s, pulse = position.time_at(travel_mm), LanePulse(*self._lanes_under(piece), length_mm, counts)
        expires_s = due_s + (COUNTED_GRACE_S if counts else GRACE_S)
        return Order(
            candidate, self, due_s, expires_s, self.start_mm, speed, position.count_at(travel_mm), revision, pulse
        )

    def _lanes_under(self, piece: Piece) -> tuple[int, int]:
        """Those whose middles the piece covers, or else the nearest."""
        pitch_mm = (self.across_mm[1] - self.across_mm[0]) / self.lanes
        middle, half = (piece.y_mm - self.across_mm[0]) / pitch_mm - 0.5, piece.width_mm / pitch_mm / 2
        first, last = min(math.ceil(middle - half), round(middle)), max(math.floor(middle + half), round(middle))
        return min(max(first, 0), self.lanes - 1), min(max(last, 0), self.lanes - 1)
