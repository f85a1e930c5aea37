"""Gives pieces to arms, and follows each piece to its end."""

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pickline.belt.odometer import Position
from pickline.sorting.orders import Arm, Fate, Order, State
from pickline.sorting.piece import Piece, Want
from pickline.sorting.schedule import Chance, best_schedule

TRANSIT_S = 0.03
"""Allowed for the link, on top of an arm's lead time."""
COMMIT_S = 0.08
"""An order goes out within this of the last moment, so that it rests on the freshest belt position."""
REACH_MARGIN_MM = 25.0
"""Kept clear at both ends of a reach, so that a corrected order stays inside."""
CORRECT_PAST_MM = 4.0
OUTCOME_WAIT_S = 2.0
"""After the end of the cycle."""
LOOKAHEAD = 48
"""Pieces weighed together for one arm."""

Decision = Order | Fate


def notice_s(arm: Arm) -> float:
    """How long before a grasp its piece must be known."""
    return arm.lead_s + TRANSIT_S + COMMIT_S


class Planner:
    def __init__(self, arms: Sequence[Arm], recipe: Mapping[str, Want]) -> None:
        self._arms, self._recipe = sorted(arms, key=lambda arm: arm.start_mm), recipe
        self._free_s = dict.fromkeys(self._arms, -math.inf)
        self._waiting: list[Piece] = []
        self._orders: dict[str, Order] = {}

    @property
    def outstanding(self) -> int:
        return len(self._orders)

    def add(self, piece: Piece) -> list[Decision]:
        if piece.material not in self._recipe:
            return [Fate(piece, "not_wanted")]
        if not self._arms:
            return [Fate(piece, "skipped", "no picker")]
        if all(objections := [arm.objection_to(piece) for arm in self._arms]):
            return [Fate(piece, "skipped", objections[0])]
        bisect.insort(self._waiting, piece, key=lambda each: each.grasp_belt_mm)
        return []

    def plan(self, position: Position, now_s: float, barred: Mapping[str, str]) -> list[Decision]:
        """`barred` gives the reason for each arm, by name, that may not have a new order."""
        decisions = self._review(position, now_s)
        for arm in self._arms:
            if arm.name not in barred and not position.doubt and position.speed_mm_s > 0:
                decisions += self._commit(arm, position, now_s)
        return decisions + self._let_pass(position, barred)

    def settle(self, picker: str, piece_id: str, result: str) -> list[Decision]:
        """Takes a picker's outcome. A repeat, or one for another picker's piece, changes nothing."""
        order = self._orders.get(piece_id)
        if order is None or order.arm.name != picker:
            return []
        if result in ("picked", "missed"):
            return [self._end(order, "picked" if result == "picked" else "missed")]
        return [self._end(order, "skipped", order.withdrawn or result)]

    def unsent(self, order: Order) -> list[Decision]:
        """For a first order that the link did not take."""
        return [replace(self._end(order, "skipped", "link failed"), picker=None)]

    def drop_waiting(self, reason: str) -> list[Decision]:
        waiting, self._waiting = self._waiting, []
        return [Fate(piece, "skipped", reason) for piece in waiting]

    def withdraw(self, now_s: float, reason: str) -> list[Decision]:
        return [self._revise(order, withdrawn=reason) for order in self._open_orders(now_s)]

    def give_up(self, now_s: float) -> list[Decision]:
        """Ends the orders whose outcome is overdue. Their pieces may have been touched, so none is offered again."""
        overdue = [o for o in self._orders.values() if now_s > o.due_s + o.arm.cycle_s + OUTCOME_WAIT_S]
        return [self._end(order, "unconfirmed", order.withdrawn) for order in overdue]

    def _review(self, position: Position, now_s: float) -> list[Decision]:
        if position.doubt:
            return self.withdraw(now_s, "belt position unknown")
        decisions: list[Decision] = []
        for order in self._open_orders(now_s):
            x_mm = position.travel_at(order.due_s) - order.piece.grasp_belt_mm
            if not order.arm.start_mm <= x_mm <= order.arm.end_mm:
                decisions.append(self._revise(order, withdrawn="belt speed changed"))
            elif abs(x_mm - order.x_mm) > CORRECT_PAST_MM:
                decisions.append(self._revise(replace(order, x_mm=x_mm, speed_mm_s=position.speed_mm_s)))
        return decisions

    def _commit(self, arm: Arm, position: Position, now_s: float) -> list[Decision]:
        earliest_s, latest_s = max(self._free_s[arm], now_s + arm.lead_s + TRANSIT_S), now_s + notice_s(arm)
        chances: dict[Piece, Chance] = {}
        for piece in self._waiting:
            chance = self._chance(arm, piece, position)
            if not chances and max(earliest_s, chance.opens_s) > latest_s:
                return []
            if chance.closes_s >= earliest_s and not arm.objection_to(piece):
                chances[piece] = chance
            if len(chances) == LOOKAHEAD:
                break
        pieces = list(chances)
        orders: list[Decision] = []
        for index, due_s in best_schedule([chances[piece] for piece in pieces], earliest_s, arm.cycle_s):
            if due_s <= latest_s:
                orders.append(self._order(arm, pieces[index], due_s, position))
        return orders

    def _chance(self, arm: Arm, piece: Piece, position: Position) -> Chance:
        margin_mm = min(REACH_MARGIN_MM, (arm.end_mm - arm.start_mm) / 4)
        at_zero_s = position.time_s + (piece.grasp_belt_mm - position.travel_mm) / position.speed_mm_s
        return Chance(
            at_zero_s + (arm.start_mm + margin_mm) / position.speed_mm_s,
            at_zero_s + (arm.end_mm - margin_mm) / position.speed_mm_s,
            self._recipe[piece.material].value,
        )

    def _order(self, arm: Arm, piece: Piece, due_s: float, position: Position) -> Order:
        self._waiting.remove(piece)
        self._free_s[arm] = due_s + arm.cycle_s
        x_mm = position.travel_at(due_s) - piece.grasp_belt_mm
        order = Order(piece, arm, self._recipe[piece.material].bin, due_s, x_mm, position.speed_mm_s)
        self._orders[piece.id] = order
        return order

    def _let_pass(self, position: Position, barred: Mapping[str, str]) -> list[Decision]:
        passed: list[Decision] = []
        while self._waiting:
            piece, last = self._waiting[0], max(self._arms, key=lambda arm: arm.end_mm)
            if position.travel_mm - piece.grasp_belt_mm <= last.end_mm:
                break
            in_time = piece.x_mm + position.speed_mm_s * notice_s(last) < last.end_mm
            obstacle = "belt position unknown" if position.doubt else barred.get(last.name)
            reason = obstacle or ("pickers busy" if in_time else "out of reach")
            passed.append(Fate(self._waiting.pop(0), "skipped", reason))
        return passed

    def _open_orders(self, now_s: float) -> list[Order]:
        return [order for order in self._orders.values() if not order.withdrawn and order.due_s > now_s]

    def _revise(self, order: Order, withdrawn: str | None = None) -> Order:
        self._orders[order.piece.id] = replace(order, revision=order.revision + 1, withdrawn=withdrawn)
        return self._orders[order.piece.id]

    def _end(self, order: Order, state: State, reason: str | None = None) -> Fate:
        del self._orders[order.piece.id]
        return Fate(order.piece, state, reason, order.arm.name)
