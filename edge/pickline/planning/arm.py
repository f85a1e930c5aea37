"""A robot arm: it takes one piece at a time, anywhere within its reach."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pickline.belt.position import Position
from pickline.config.robot_frame import RobotFrame
from pickline.planning.grasp import Grasp, jaw_grasp, suction_grasp
from pickline.planning.opportunity_cost import Arrival, OpportunityCost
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
from pickline.planning.schedule import PickWindow, best_schedule

REACH_MARGIN_MM = 5.0
"""Kept clear at both ends of a reach, so that an order which is too little off to be corrected stays inside."""
CORRECT_PAST_MM = 4.0
WITHDRAW_PAST_MM = 8.0
"""Within the lead time an order can no longer be corrected. One that is further off than this is cancelled."""
LATE_COMMIT_S = 0.02
"""A busy arm commits within this of the last moment, as a better piece may still come into view."""
LOOKAHEAD = 48
"""Pieces weighed together."""


@dataclass(slots=True, eq=False)
class Arm:
    """A robot with jaws or a suction cup, and the time until which it is busy."""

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
    frame: RobotFrame | None = None
    cup_mm: float | None = None
    """The suction cup's diameter. None for jaws."""
    wrist_deg: tuple[float, float] | None = None
    approach_mm: float = 50
    """How far above a piece's top the gripper moves in."""
    _free_s: float = field(default=-math.inf, init=False)
    _latest: Candidate | None = field(default=None, init=False)
    """The piece of its latest order."""
    _free_before_latest_s: float = field(default=-math.inf, init=False)
    _cost: OpportunityCost = field(init=False)
    _run_id: str | None = field(default=None, init=False)
    """That of the pieces from which the cost is known."""

    @property
    def gripper(self) -> Literal["jaws", "suction"]:
        return "suction" if self.cup_mm else "jaws"

    @property
    def notice_s(self) -> float:
        return self.lead_s + TRANSIT_S + COMMIT_S

    def busy_s(self, rule: RecipeRule) -> float:
        return self.cycle_s + self.travel_s.get(rule.bin, 0)

    def objection_to(self, candidate: Candidate) -> str | None:
        if reason := objection(candidate.piece, self.across_mm, self.payload_kg):
            return reason
        grasp = self._grasp(candidate)
        if grasp is None:
            return "too small"
        if self.gripper == "suction" and grasp.height_mm is None:
            return "height unknown"
        if not self.across_mm[0] <= grasp.y_mm <= self.across_mm[1]:
            return "out of reach"
        if self.gripper == "jaws" and grasp.grip_mm >= self.max_opening_mm:
            return "too wide"
        return None

    def commit(self, waiting: Sequence[Candidate], position: Position, now_s: float) -> list[Order]:
        earliest_s = max(self._free_s, now_s + self.lead_s + TRANSIT_S)
        latest_s = now_s + self.notice_s
        if earliest_s > latest_s:
            return []
        candidates, windows = self._in_prospect(waiting, position, now_s, earliest_s)
        if not candidates:
            return []
        schedule = best_schedule(windows, earliest_s, self._cost_of_being_busy(candidates, position, now_s))
        if self._cost.contested:
            latest_s -= COMMIT_S - LATE_COMMIT_S
        return [self._order(candidates[index], due_s, position) for index, due_s in schedule if due_s <= latest_s]

    def review(self, order: Order, position: Position, now_s: float) -> Order:
        if order.due_s <= now_s:
            return order
        belt_mm = order.grasp.belt_mm
        x_mm = position.travel_at(order.due_s) - belt_mm
        error_mm = abs(x_mm - order.x_mm)
        recounted = position.count_at(belt_mm + order.x_mm) != order.count
        if error_mm <= CORRECT_PAST_MM and not recounted:
            return order
        in_time = order.due_s - now_s >= self.lead_s + TRANSIT_S
        if in_time and self.start_mm <= x_mm <= self.end_mm:
            return replace(order, x_mm=x_mm, speed_mm_s=position.speed_mm_s, count=position.count_at(belt_mm + x_mm))
        if in_time or recounted or error_mm > WITHDRAW_PAST_MM:
            return replace(order, withdrawn=SPEED_CHANGED)
        return order

    def release(self, order: Order) -> None:
        if order.candidate is self._latest:
            self._free_s = self._free_before_latest_s

    def _grasp(self, candidate: Candidate) -> Grasp | None:
        if self.name not in candidate.grasps:
            piece = candidate.piece
            grasp = suction_grasp(piece, self.cup_mm) if self.cup_mm else jaw_grasp(piece, self.wrist_deg)
            candidate.grasps[self.name] = grasp
        return candidate.grasps[self.name]

    def _in_prospect(
        self, waiting: Sequence[Candidate], position: Position, now_s: float, earliest_s: float
    ) -> tuple[list[Candidate], list[PickWindow]]:
        """The next pieces that it could take, each with its window, as far as they bear on what must be decided now."""
        margin_mm = min(REACH_MARGIN_MM, (self.end_mm - self.start_mm) / 4)
        first = first_after(waiting, position.travel_at(earliest_s) - self.end_mm + margin_mm)
        candidates: list[Candidate] = []
        windows: list[PickWindow] = []
        done_with_all_s = earliest_s
        for candidate in waiting[first:]:
            grasp = self._grasp(candidate) if candidate.is_open_to(self, now_s) else None
            if grasp is None:
                continue
            opens_s = position.time_at(grasp.belt_mm + self.start_mm + margin_mm)
            # The arm could take all the pieces before this one and be free for it, so it has no bearing on them.
            if len(candidates) == LOOKAHEAD or opens_s > max(done_with_all_s, now_s + self.notice_s):
                break
            done_with_all_s = max(done_with_all_s, opens_s) + self.busy_s(candidate.rule)
            closes_s = position.time_at(grasp.belt_mm + self.end_mm - margin_mm)
            candidates.append(candidate)
            windows.append(PickWindow(opens_s, closes_s, candidate.rule.value, self.busy_s(candidate.rule)))
        return candidates, windows

    def _cost_of_being_busy(
        self, candidates: list[Candidate], position: Position, now_s: float
    ) -> Callable[[float], float]:
        """By the time until which the arm is busy."""
        newest = candidates[-1].piece
        if newest.run_id != self._run_id:
            self._run_id = newest.run_id
            self._cost = OpportunityCost(self.end_mm - self.start_mm)
        for candidate in candidates:
            self._cost.note(Arrival(candidate.piece.belt_mm, candidate.rule.value, self.busy_s(candidate.rule)))
        self._cost.refresh(position.speed_mm_s)
        # The next piece becomes known about where the last one did, or else it is past those that are weighed.
        unseen_mm = newest.belt_mm if len(candidates) == LOOKAHEAD else position.travel_at(now_s) - newest.x_mm
        horizon_s = position.time_at(max(unseen_mm, newest.belt_mm) + self.start_mm)
        return lambda until_s: self._cost(until_s - horizon_s)

    def _order(self, candidate: Candidate, due_s: float, position: Position) -> Order:
        self._latest = candidate
        self._free_before_latest_s = self._free_s
        self._free_s = due_s + self.busy_s(candidate.rule)
        grasp = self._grasp(candidate)
        assert grasp
        travel_mm = position.travel_at(due_s)
        return Order(
            candidate=candidate,
            picker=self,
            due_s=due_s,
            expires_s=due_s + GRACE_S,
            x_mm=travel_mm - grasp.belt_mm,
            speed_mm_s=position.speed_mm_s,
            count=position.count_at(travel_mm),
            revision=candidate.revision,
        )
