"""A robot arm: it takes one piece at a time, anywhere within its reach."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pickline.belt.position import Position
from pickline.planning.orders import (
    COMMIT_S,
    GRACE_S,
    SPEED_CHANGED,
    TRANSIT_S,
    Candidate,
    Order,
    first_after,
    objection,
)
from pickline.planning.recipe import RecipeRule
from pickline.planning.schedule import PickWindow, best_schedule, marginal_rate

REACH_MARGIN_MM = 10.0
"""Kept clear at both ends of a reach, so that a corrected order stays inside."""
CORRECT_PAST_MM = 4.0
LOOKAHEAD = 48
"""Pieces weighed together."""
HISTORY, PRICE_SHARE = 32, 0.65
"""The last pieces show what a second of the arm's time is worth. A piece in hand is surer, hence the share."""


@dataclass(slots=True, eq=False)
class Arm:
    name: str
    start_mm: float
    end_mm: float
    cycle_s: float
    lead_s: float
    max_opening_mm: float = math.inf
    payload_kg: float = math.inf
    travel_s: Mapping[int, float] = field(default_factory=dict)
    """To each bin and back, on top of the cycle."""
    across_mm: tuple[float, float] = (-math.inf, math.inf)
    frame: Sequence[Sequence[float]] | None = None
    """In its own coordinates: the belt's origin, and a millimetre along the belt and across it."""
    _free_s: float = field(default=-math.inf, init=False)
    _lately: deque[Candidate] = field(default_factory=lambda: deque(maxlen=HISTORY), init=False)

    @property
    def notice_s(self) -> float:
        return self.lead_s + TRANSIT_S + COMMIT_S

    def busy_s(self, rule: RecipeRule) -> float:
        return self.cycle_s + self.travel_s.get(rule.bin, 0)

    def objection_to(self, candidate: Candidate) -> str | None:
        too_wide = "too wide" if candidate.piece.shape.grip_mm >= self.max_opening_mm else None
        return objection(candidate.piece, self.across_mm, self.payload_kg) or too_wide

    def commit(self, waiting: Sequence[Candidate], position: Position, now_s: float) -> list[Order]:
        earliest_s, latest_s = max(self._free_s, now_s + self.lead_s + TRANSIT_S), now_s + self.notice_s
        margin_mm = min(REACH_MARGIN_MM, (self.end_mm - self.start_mm) / 4)
        candidates, windows = list[Candidate](), list[PickWindow]()
        for index in range(
            first_after(waiting, position.travel_at(earliest_s) - self.end_mm + margin_mm), len(waiting)
        ):
            candidate = waiting[index]
            opens_s = position.time_at(candidate.piece.grasp_belt_mm + self.start_mm + margin_mm)
            if len(candidates) == LOOKAHEAD or (not candidates and max(earliest_s, opens_s) > latest_s):
                break
            if self.name not in candidate.not_for and not self.objection_to(candidate):
                closes_s = position.time_at(candidate.piece.grasp_belt_mm + self.end_mm - margin_mm)
                candidates.append(candidate)
                windows.append(PickWindow(opens_s, closes_s, candidate.rule.value, self.busy_s(candidate.rule)))
        schedule = best_schedule(windows, earliest_s, self._price_per_s(candidates, position)) if candidates else []
        return [self._order(candidates[index], due_s, position) for index, due_s in schedule if due_s <= latest_s]

    def review(self, order: Order, position: Position, now_s: float) -> Order:
        if order.due_s <= now_s:
            return order
        travel_mm = position.travel_at(order.due_s)
        x_mm = travel_mm - order.piece.grasp_belt_mm
        if not self.start_mm <= x_mm <= self.end_mm:
            return replace(order, withdrawn=SPEED_CHANGED)
        recounted = position.count_at(order.piece.grasp_belt_mm + order.x_mm) != order.count
        if recounted or abs(x_mm - order.x_mm) > CORRECT_PAST_MM:
            count = position.count_at(order.piece.grasp_belt_mm + x_mm)
            return replace(order, x_mm=x_mm, speed_mm_s=position.speed_mm_s, count=count)
        return order

    def _price_per_s(self, candidates: list[Candidate], position: Position) -> float:
        lately = self._lately
        if lately and lately[-1].piece.run_id != candidates[0].piece.run_id:
            lately.clear()
        lately.extend(
            [candidate for candidate in candidates if not lately or candidate.piece.belt_mm > lately[-1].piece.belt_mm]
        )
        # Besides the time over which they came, the arm has the time for which one stays in reach.
        span_mm = lately[-1].piece.belt_mm - lately[0].piece.belt_mm + self.end_mm - self.start_mm
        rules = ((candidate.rule.value, self.busy_s(candidate.rule)) for candidate in lately)
        return PRICE_SHARE * marginal_rate(rules, span_mm / position.speed_mm_s + self.cycle_s)

    def _order(self, candidate: Candidate, due_s: float, position: Position) -> Order:
        self._free_s, belt_mm = due_s + self.busy_s(candidate.rule), candidate.piece.grasp_belt_mm
        x_mm = position.travel_at(due_s) - belt_mm
        count = position.count_at(belt_mm + x_mm)
        return Order(candidate, self, due_s, due_s + GRACE_S, x_mm, position.speed_mm_s, count, candidate.revision)
