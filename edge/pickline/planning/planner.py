"""Gives pieces to pickers, and follows each piece to its end."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pickline.belt.deadline import Deadline
from pickline.belt.position import Position
from pickline.planning.orders import (
    SPEED_CHANGED,
    Candidate,
    FinalState,
    Order,
    Picker,
    PieceState,
    Returned,
    first_after,
)
from pickline.planning.recipe import Recipe
from pickline.tracking.piece import Piece
from pickline_bridge.messages import Outcome

OUTCOME_WAIT_S = 2.0
"""After the end of the cycle."""
POSITION_UNKNOWN = "belt position unknown"
MOMENT_MISSED = "moment missed"

Decision = Order | Returned | FinalState


class Planner:
    """The wanted pieces on the belt, the orders that are out for them, and the recipe in use."""

    def __init__(self, pickers: Sequence[Picker], recipe: Recipe) -> None:
        self.recipe = recipe
        self._pickers = sorted(pickers, key=lambda picker: picker.start_mm)
        self._end_mm = max((picker.end_mm for picker in pickers), default=math.inf)
        self._waiting: list[Candidate] = []
        """In the order of their grasp points."""
        self._orders: dict[str, Order] = {}
        self._abandoned: set[str] = set()
        """Orders whose pieces must not wait again."""
        self._reviewed: Position | None = None
        self._last_bars: dict[str, tuple[str, float]] = {}
        """For each picker: why it was last barred, and the travel up to which it could therefore not act."""

    @property
    def under_way(self) -> int:
        return len(self._waiting) + len(self._orders)

    def add(self, piece: Piece) -> list[Decision]:
        rule = self.recipe.rule_for(piece.material, piece.score)
        return self._enqueue(Candidate(piece, rule)) if rule else [self._unwanted(piece)]

    def unplaced(self, piece: Piece) -> Decision:
        """The end of a piece that was last seen in an earlier run."""
        rule = self.recipe.rule_for(piece.material, piece.score)
        return _skipped(Candidate(piece, rule), POSITION_UNKNOWN) if rule else self._unwanted(piece)

    def switch_to(self, recipe: Recipe) -> list[Decision]:
        """Judges the waiting pieces anew. Orders that are out stand."""
        self.recipe = recipe
        waiting = self._waiting
        self._waiting = []
        return [decision for candidate in waiting for decision in self._enqueue_again(candidate)]

    def plan(self, position: Position, now_s: float, barred: Mapping[str, str]) -> list[Decision]:
        """`barred` gives the reason for each picker, by name, that may have no order."""
        if position.doubt:
            barred = {picker.name: barred.get(picker.name, POSITION_UNKNOWN) for picker in self._pickers}
        for picker in self._pickers:
            if picker.name in barred:
                self._last_bars[picker.name] = barred[picker.name], position.travel_at(now_s + picker.notice_s)
        decisions: list[Decision] = []
        # An order that held at one position holds until the next.
        if barred or position is not self._reviewed:
            decisions += self._review(position, now_s, barred)
        if position.speed_mm_s > 0 and self._waiting:
            decisions += self._commit(position, now_s, barred)
        return decisions + self._let_pass(position, barred)

    def settle(self, picker: str, outcome: Outcome) -> list[Decision]:
        """A repeat, a refusal of an earlier order, or an answer for another picker's piece, changes nothing."""
        order = self._orders.get(outcome.id)
        if order is None or order.picker.name != picker:
            return self._touched_after_all(picker, outcome) if outcome.touched else []
        if outcome.touched:
            return [self._end(order, _state_of(outcome))]
        return self._refused(order, outcome)

    def unsent(self, order: Order, reason: str) -> list[Decision]:
        """For an order that the link did not take. Of a correction, the revision before is still out."""
        if order.revision == order.candidate.revision:
            order.picker.release(order)
            return self._take_back(order, reason, same_picker=False)
        if order.withdrawn:
            return []
        return self._revise([replace(order, withdrawn=SPEED_CHANGED)])

    def drop_waiting(self, reason: str) -> list[Decision]:
        """Also ends the pieces that come back untouched from now on."""
        waiting = self._waiting
        self._waiting = []
        self._abandoned = set(self._orders)
        self._last_bars = {}
        return [_skipped(candidate, reason) for candidate in waiting]

    def withdraw(self, now_s: float, reason: str) -> list[Decision]:
        return self._revise(replace(order, withdrawn=reason) for order in self._open_orders(now_s))

    def give_up(self, now_s: float) -> list[Decision]:
        """Ends the orders whose outcome is overdue. Their pieces may have been touched, so none waits again."""
        ended_s = now_s - OUTCOME_WAIT_S
        overdue = [order for order in self._orders.values() if order.expires_s < ended_s and order.done_s < ended_s]
        return [self._end(order, "unconfirmed", order.withdrawn) for order in overdue]

    def _review(self, position: Position, now_s: float, barred: Mapping[str, str]) -> list[Decision]:
        self._reviewed = position
        changed = []
        for order in self._open_orders(now_s):
            reason = barred.get(order.picker.name)
            reviewed = replace(order, withdrawn=reason) if reason else order.picker.review(order, position, now_s)
            if reviewed is not order:
                changed.append(reviewed)
        return self._revise(changed)

    def _commit(self, position: Position, now_s: float, barred: Mapping[str, str]) -> list[Order]:
        orders = []
        for picker in self._pickers:
            if picker.name in barred:
                continue
            for order in picker.commit(self._waiting, position, now_s):
                start = first_after(self._waiting, order.piece.grasp_belt_mm)
                del self._waiting[self._waiting.index(order.candidate, start)]
                self._orders[order.piece.id] = order
                orders.append(order)
        return orders

    def _refused(self, order: Order, outcome: Outcome) -> list[Decision]:
        # A picker that refused one revision may yet act on the next.
        latest_pick = order.revision - 1 if order.withdrawn else order.revision
        if outcome.revision is not None and outcome.revision < latest_pick:
            return []
        numbered = outcome.revision is not None
        returned = Returned(order, outcome.result)
        if order.withdrawn and outcome.result == "cancelled":
            order.picker.release(order)
            return [returned, *self._take_back(order, order.withdrawn, same_picker=numbered)]
        if not numbered and latest_pick != order.candidate.revision:
            return [returned, self._end(order, "skipped", outcome.result)]
        return [returned, *self._take_back(order, outcome.result, same_picker=False, held_until_s=order.done_s)]

    def _touched_after_all(self, picker: str, outcome: Outcome) -> list[Decision]:
        """For a picker that gave a piece back and then took it. No other picker may go for that piece."""
        order = self._orders.get(outcome.id)
        waiting = (each for each in self._waiting if each.piece.id == outcome.id)
        candidate = order.candidate if order else next(waiting, None)
        if not candidate or not candidate.returned or picker not in {*candidate.not_for, candidate.returned[0]}:
            return []
        ended = FinalState(candidate.piece, _state_of(outcome), None, picker, candidate.rule.value)
        if not order:
            self._waiting.remove(candidate)
            return [ended]
        del self._orders[outcome.id]
        return [replace(order, revision=order.revision + 1, withdrawn="taken upstream"), ended]

    def _unwanted(self, piece: Piece) -> FinalState:
        if self.recipe.doubts(piece.material, piece.score):
            return FinalState(piece, "skipped", "doubtful")
        return FinalState(piece, "not_wanted")

    def _enqueue(self, candidate: Candidate) -> list[Decision]:
        objections = [picker.objection_to(candidate) for picker in self._pickers]
        if all(objections):
            reasons = (each for each in objections if each and each != "no picker")
            return [_skipped(candidate, next(reasons, "no picker"))]
        bisect.insort(self._waiting, candidate, key=lambda each: each.piece.grasp_belt_mm)
        return []

    def _enqueue_again(self, candidate: Candidate) -> list[Decision]:
        rule = self.recipe.rule_for(candidate.piece.material, candidate.piece.score)
        return self._enqueue(replace(candidate, rule=rule)) if rule else [self._unwanted(candidate.piece)]

    def _take_back(
        self, order: Order, reason: str, same_picker: bool, held_until_s: float = -math.inf
    ) -> list[Decision]:
        if order.piece.id in self._abandoned:
            return [self._end(order, "skipped", reason)]
        del self._orders[order.piece.id]
        name = order.picker.name
        not_for = order.candidate.not_for if same_picker else order.candidate.not_for | {name}
        candidate = replace(
            order.candidate,
            revision=order.revision + 1,
            not_for=not_for,
            returned=(name, reason),
            held_until_s=held_until_s,
        )
        return self._enqueue_again(candidate)

    def _let_pass(self, position: Position, barred: Mapping[str, str]) -> list[Decision]:
        count = first_after(self._waiting, position.travel_mm - self._end_mm)
        passed = self._waiting[:count]
        del self._waiting[:count]
        return [_skipped(candidate, self._why_passed(candidate, position, barred)) for candidate in passed]

    def _why_passed(self, candidate: Candidate, position: Position, barred: Mapping[str, str]) -> str:
        if candidate.returned:
            return candidate.returned[1]
        able = (picker for picker in self._pickers if not picker.objection_to(candidate))
        last = max(able, key=lambda picker: picker.end_mm)
        if last.name in barred:
            return barred[last.name]
        reason, until_mm = self._last_bars.get(last.name, ("", -math.inf))
        if candidate.piece.belt_mm - candidate.piece.length_mm / 2 + last.end_mm <= until_mm:
            return reason
        if candidate.piece.x_mm >= Deadline(last.end_mm, last.notice_s).last_look_mm(position.speed_mm_s):
            return "out of reach"
        return "pickers busy" if last.busy_s(candidate.rule) else MOMENT_MISSED

    def _open_orders(self, now_s: float) -> list[Order]:
        return [order for order in self._orders.values() if not order.withdrawn and order.expires_s > now_s]

    def _revise(self, orders: Iterable[Order]) -> list[Decision]:
        revised = {order.piece.id: replace(order, revision=order.revision + 1) for order in orders}
        self._orders |= revised
        return list(revised.values())

    def _end(self, order: Order, state: PieceState, reason: str | None = None) -> FinalState:
        del self._orders[order.piece.id]
        return FinalState(order.piece, state, reason, order.picker.name, order.candidate.rule.value)


def _state_of(touched: Outcome) -> PieceState:
    return "picked" if touched.result == "picked" else "missed"


def _skipped(candidate: Candidate, reason: str) -> FinalState:
    picker = candidate.returned[0] if candidate.returned else None
    return FinalState(candidate.piece, "skipped", reason, picker, candidate.rule.value)
