"""Gives pieces to pickers, and follows each piece to its end."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pickline.belt.deadline import Deadline
from pickline.belt.position import Position
from pickline.planning.orders import SPEED_CHANGED, Candidate, FinalState, Order, Picker, Returned, State, first_after
from pickline.planning.recipe import Recipe
from pickline.tracking.piece import Piece
from pickline_bridge.messages import Outcome

OUTCOME_WAIT_S = 2.0
"""After the end of the cycle."""
POSITION_UNKNOWN = "belt position unknown"

Decision = Order | Returned | FinalState


class Planner:
    def __init__(self, pickers: Sequence[Picker], recipe: Recipe) -> None:
        self._pickers, self.recipe = sorted(pickers, key=lambda picker: picker.start_mm), recipe
        self._last = max(pickers, key=lambda picker: picker.end_mm, default=None)
        self._waiting: list[Candidate] = []
        self._orders: dict[str, Order] = {}
        self._abandoned: set[str] = set()
        """Orders whose pieces must not wait again."""
        self._reviewed: Position | None = None

    @property
    def under_way(self) -> int:
        return len(self._waiting) + len(self._orders)

    def add(self, piece: Piece) -> list[Decision]:
        rule = self.recipe.rule_for(piece.material, piece.score)
        return self._offer(Candidate(piece, rule)) if rule else [self._unwanted(piece)]

    def unplaced(self, piece: Piece) -> Decision:
        """The end of a piece that was last seen in an earlier run."""
        rule = self.recipe.rule_for(piece.material, piece.score)
        return _skipped(Candidate(piece, rule), POSITION_UNKNOWN) if rule else self._unwanted(piece)

    def switch_to(self, recipe: Recipe) -> list[Decision]:
        """Judges the waiting pieces anew. Orders that are out stand."""
        self.recipe, waiting, self._waiting = recipe, self._waiting, []
        return [final for candidate in waiting for final in self._offer_again(candidate)]

    def plan(self, position: Position, now_s: float, barred: Mapping[str, str]) -> list[Decision]:
        """`barred` gives the reason for each picker, by name, that may have no order."""
        if position.doubt:
            barred = {picker.name: barred.get(picker.name, POSITION_UNKNOWN) for picker in self._pickers}
        decisions: list[Decision] = []
        # An order that held at one position holds until the next.
        stale, self._reviewed = barred or position is not self._reviewed, position
        for order in self._open_orders(now_s) if stale else ():
            reason = barred.get(order.picker.name)
            revised = replace(order, withdrawn=reason) if reason else order.picker.review(order, position, now_s)
            decisions += self._revise([revised] if revised is not order else [])
        for picker in self._pickers if position.speed_mm_s > 0 else ():
            for order in picker.commit(self._waiting, position, now_s) if picker.name not in barred else ():
                del self._waiting[
                    self._waiting.index(order.candidate, first_after(self._waiting, order.piece.grasp_belt_mm))
                ]
                self._orders[order.piece.id] = order
                decisions.append(order)
        return decisions + self._let_pass(position, barred)

    def settle(self, picker: str, outcome: Outcome) -> list[Decision]:
        """A repeat, an answer to an earlier order, or one for another picker's piece, changes nothing."""
        order = self._orders.get(outcome.id)
        if order is None or order.picker.name != picker:
            return []
        if outcome.touched:
            return [self._end(order, "picked" if outcome.result == "picked" else "missed")]
        # A picker that refused one revision may yet act on the next.
        latest_pick, numbered = order.revision - bool(order.withdrawn), outcome.revision is not None
        if outcome.revision is not None and outcome.revision < latest_pick:
            return []
        cancelled = bool(order.withdrawn) and outcome.result == "cancelled"
        if not (numbered or cancelled or latest_pick == order.candidate.revision):
            return [Returned(order, outcome.result), self._end(order, "skipped", outcome.result)]
        reason = order.withdrawn if order.withdrawn and cancelled else outcome.result
        return [Returned(order, outcome.result), *self._take_back(order, reason, same_picker=numbered and cancelled)]

    def unsent(self, order: Order, reason: str) -> list[Decision]:
        """For an order that the link did not take. Of a correction, the revision before is still out."""
        if order.revision == order.candidate.revision:
            return self._take_back(order, reason, same_picker=False)
        return [] if order.withdrawn else self._revise([replace(order, withdrawn=SPEED_CHANGED)])

    def drop_waiting(self, reason: str) -> list[Decision]:
        """Also ends the pieces that come back untouched from now on."""
        waiting, self._waiting, self._abandoned = self._waiting, [], set(self._orders)
        return [_skipped(candidate, reason) for candidate in waiting]

    def withdraw(self, now_s: float, reason: str) -> list[Decision]:
        return self._revise(replace(order, withdrawn=reason) for order in self._open_orders(now_s))

    def give_up(self, now_s: float) -> list[Decision]:
        """Ends the orders whose outcome is overdue. Their pieces may have been touched, so none is offered again."""
        ended_s = now_s - OUTCOME_WAIT_S
        overdue = [o for o in self._orders.values() if o.expires_s < ended_s and o.expires_s + _busy_s(o) < ended_s]
        return [self._end(order, "unconfirmed", order.withdrawn) for order in overdue]

    def _unwanted(self, piece: Piece) -> FinalState:
        doubtful = self.recipe.doubts(piece.material, piece.score)
        return FinalState(piece, "skipped", "doubtful") if doubtful else FinalState(piece, "not_wanted")

    def _offer(self, candidate: Candidate) -> list[Decision]:
        if all(objections := [picker.objection_to(candidate) for picker in self._pickers]):
            return [
                _skipped(candidate, next((each for each in objections if each and each != "no picker"), "no picker"))
            ]
        bisect.insort(self._waiting, candidate, key=lambda each: each.piece.grasp_belt_mm)
        return []

    def _offer_again(self, candidate: Candidate) -> list[Decision]:
        rule = self.recipe.rule_for(candidate.piece.material, candidate.piece.score)
        return self._offer(replace(candidate, rule=rule)) if rule else [self._unwanted(candidate.piece)]

    def _take_back(self, order: Order, reason: str, same_picker: bool) -> list[Decision]:
        if order.piece.id in self._abandoned:
            return [self._end(order, "skipped", reason)]
        del self._orders[order.piece.id]
        name, candidate = order.picker.name, order.candidate
        not_for = candidate.not_for if same_picker else candidate.not_for | {name}
        return self._offer_again(
            Candidate(candidate.piece, candidate.rule, order.revision + 1, not_for, (name, reason))
        )

    def _let_pass(self, position: Position, barred: Mapping[str, str]) -> list[Decision]:
        gone_mm = position.travel_mm - self._last.end_mm if self._last else -math.inf
        if not self._waiting or self._waiting[0].piece.grasp_belt_mm >= gone_mm:
            return []
        count = first_after(self._waiting, gone_mm)
        passed, self._waiting[:count] = self._waiting[:count], []
        return [_skipped(candidate, self._why_passed(candidate, position, barred)) for candidate in passed]

    def _why_passed(self, candidate: Candidate, position: Position, barred: Mapping[str, str]) -> str:
        if candidate.returned:
            return candidate.returned[1]
        last = max((p for p in self._pickers if not p.objection_to(candidate)), key=lambda picker: picker.end_mm)
        if candidate.piece.x_mm >= Deadline(last.end_mm, last.notice_s).last_look_mm(position.speed_mm_s):
            return barred.get(last.name, "out of reach")
        return barred.get(last.name, "pickers busy" if last.busy_s(candidate.rule) else "moment missed")

    def _open_orders(self, now_s: float) -> list[Order]:
        return [order for order in self._orders.values() if not order.withdrawn and order.expires_s > now_s]

    def _revise(self, orders: Iterable[Order]) -> list[Decision]:
        revised = {order.piece.id: replace(order, revision=order.revision + 1) for order in orders}
        self._orders |= revised
        return list(revised.values())

    def _end(self, order: Order, state: State, reason: str | None = None) -> FinalState:
        del self._orders[order.piece.id]
        return FinalState(order.piece, state, reason, order.picker.name, order.candidate.rule.value)


def _skipped(candidate: Candidate, reason: str) -> FinalState:
    return FinalState(
        candidate.piece, "skipped", reason, candidate.returned[0] if candidate.returned else None, candidate.rule.value
    )


def _busy_s(order: Order) -> float:
    pulse_s = order.pulse.length_mm / order.speed_mm_s if order.pulse else 0
    return min(pulse_s, 30) + order.picker.busy_s(order.candidate.rule)
