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
CORRECTION_TRANSIT_S = 0.01
"""Allowed for the link. It is less than for a first order, as the only alternative is to lose the piece."""
COUNTED_AHEAD_S = 0.1
"""An order by count does not age, so it goes out this much earlier, and a hiccup of the host's costs no piece."""
COUNTED_GRACE_S = 1.0


@dataclass(slots=True, eq=False)
class Ejector:
    """A row of valves or flaps at one place along the belt."""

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
        return self.lead_s + TRANSIT_S + COMMIT_S + (COUNTED_AHEAD_S if self.by_count else 0)

    def busy_s(self, rule: RecipeRule) -> float:
        return 0

    def objection_to(self, candidate: Candidate) -> str | None:
        if self.bin not in (None, candidate.rule.bin):
            return "no picker"
        return objection(candidate.piece, self.across_mm, self.payload_kg)

    def commit(self, waiting: Sequence[Candidate], position: Position, now_s: float) -> list[Order]:
        earliest_mm = position.travel_at(now_s + self.lead_s + TRANSIT_S)
        latest_mm = position.travel_at(now_s + self.notice_s)
        first = first_after(waiting, earliest_mm - self.start_mm)
        return [
            self._order(candidate, position, candidate.revision)
            for candidate in waiting[first:]
            if earliest_mm <= self._travel_for(candidate.piece) <= latest_mm and candidate.is_open_to(self, now_s)
        ]

    def review(self, order: Order, position: Position, now_s: float) -> Order:
        travel_mm = self._travel_for(order.piece)
        if order.pulse and order.pulse.counts:
            holds = position.count_at(travel_mm) == order.count and position.travel_at(order.expires_s) > travel_mm
            return order if holds else replace(order, withdrawn=SPEED_CHANGED)
        fired = order.due_s - self.lead_s <= now_s
        if fired or abs(position.travel_at(order.due_s) - travel_mm) <= CORRECT_PAST_MM:
            return order
        soon_mm = position.travel_at(now_s + self.lead_s + CORRECTION_TRANSIT_S)
        later_mm = position.travel_at(now_s + 2 * self.notice_s)
        if soon_mm < travel_mm < later_mm:
            return self._order(order.candidate, position, order.revision)
        return replace(order, withdrawn=SPEED_CHANGED)

    def release(self, order: Order) -> None:
        """A row is never busy."""

    def _travel_for(self, piece: Piece) -> float:
        """At which the piece's front edge is at the row."""
        return piece.belt_mm - piece.length_mm / 2 + self.start_mm

    def _order(self, candidate: Candidate, position: Position, revision: int) -> Order:
        piece = candidate.piece
        travel_mm = self._travel_for(piece)
        length_mm = max(piece.length_mm, self.least_pulse_s * position.speed_mm_s)
        counts = position.counting.counts_in(length_mm) if self.by_count and position.counting else None
        due_s = position.time_at(travel_mm)
        return Order(
            candidate=candidate,
            picker=self,
            due_s=due_s,
            expires_s=due_s + (COUNTED_GRACE_S if counts else GRACE_S),
            x_mm=self.start_mm,
            speed_mm_s=position.speed_mm_s,
            count=position.count_at(travel_mm),
            revision=revision,
            pulse=LanePulse(*self._lanes_under(piece), length_mm, counts),
        )

    def _lanes_under(self, piece: Piece) -> tuple[int, int]:
        """The first and the last of those whose middles the piece covers, or else the nearest."""
        pitch_mm = (self.across_mm[1] - self.across_mm[0]) / self.lanes
        middle = (piece.y_mm - self.across_mm[0]) / pitch_mm - 0.5
        half_width = piece.width_mm / pitch_mm / 2
        first = min(math.ceil(middle - half_width), round(middle))
        last = max(math.floor(middle + half_width), round(middle))
        return min(max(first, 0), self.lanes - 1), min(max(last, 0), self.lanes - 1)
