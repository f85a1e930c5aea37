"""Carries the planner's orders to the pickers and their outcomes back, and counts how each piece ends."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from pickline.belt.position import Position
from pickline.events.bus import EventBus
from pickline.planning.commands import command
from pickline.planning.orders import FinalState, Order, Returned
from pickline.planning.planner import POSITION_UNKNOWN, Decision, Planner
from pickline.planning.recipe import Recipe
from pickline.timing import StageTimer
from pickline.tracking.piece import Piece
from pickline_bridge.clock import unix_ms_at_zero
from pickline_bridge.link import Link
from pickline_bridge.messages import Pick

log = logging.getLogger(__name__)

Clock = Callable[[], float]
"""The present, on the clock of the frames' capture times."""


class Dispatcher:
    def __init__(
        self, planner: Planner, links: Mapping[str, Link], events: EventBus, clock: Clock, timer: StageTimer
    ) -> None:
        self._planner, self._links, self._events, self._clock, self._timer = planner, links, events, clock, timer
        self._run_id: str | None = None
        self.materials: Counter[str] = Counter()
        self.states: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.returned: Counter[str] = Counter()

    @property
    def problems(self) -> dict[str, str | None]:
        return {f"picker {name}": link.problem for name, link in self._links.items()}

    @property
    def stopped(self) -> list[str]:
        return [name for name, link in self._links.items() if link.stopped]

    @property
    def under_way(self) -> int:
        return self._planner.under_way

    def take(self, pieces: list[Piece], run_id: str) -> None:
        """`run_id` is the present run. Pieces and picks of an earlier one have no known place."""
        if not pieces and run_id == self._run_id:
            return
        pieces = [self._planner.recipe.weighed(piece) for piece in pieces]
        for piece in pieces:
            self.materials[piece.material] += 1
            self._events.note("piece", piece.as_event())
        decisions = [self._planner.unplaced(piece) for piece in pieces if piece.run_id != run_id]
        if run_id != self._run_id:
            self._events.note("run", {"run_id": run_id, "after": self._run_id})
            if self._run_id:
                log.warning("The belt's position was lost, so pieces may have gone by unseen. New run: %s", run_id)
            self._run_id = run_id
            decisions += self._planner.withdraw(self._clock(), POSITION_UNKNOWN)
            decisions += self._planner.drop_waiting(POSITION_UNKNOWN)
        decisions += [final for piece in pieces if piece.run_id == run_id for final in self._planner.add(piece)]
        if pieces:
            self._timer("offer", [piece.id for piece in pieces])
        self._carry_out(decisions)

    def switch_to(self, recipe: Recipe) -> None:
        if recipe is not self._planner.recipe:
            self._carry_out(self._planner.switch_to(recipe))

    def beat(self, armed: bool) -> None:
        for link in self._links.values():
            link.beat(armed)

    def dispatch(self, position: Position | None, armed: bool) -> None:
        self.beat(armed)
        if position:
            barred = {name: "picker not ready" for name, link in self._links.items() if link.problem}
            barred = barred if armed else dict.fromkeys(self._links, "disarmed")
            decisions = self._planner.plan(position, self._clock(), barred)
            self._timer("plan")
            self._carry_out(decisions)
        self._collect(self._clock())

    def withdraw_all(self) -> None:
        self._carry_out(self._planner.withdraw(self._clock(), "line stopped"))

    def drop_waiting(self, armed: bool) -> None:
        self._carry_out(self._planner.drop_waiting("line stopped" if armed else "disarmed"))

    def waits(self, most_s: float) -> Iterator[None]:
        """Yields now and then until every order has ended. After `most_s`, the rest are unconfirmed."""
        now_s, started_s = self._clock(), time.monotonic()
        while self._planner.under_way:
            yield
            time.sleep(0.01)
            waited_s = time.monotonic() - started_s
            self._collect(now_s + waited_s if waited_s < most_s else math.inf)

    def _collect(self, now_s: float) -> None:
        for name, link in self._links.items():
            for outcome in link.outcomes():
                self._carry_out(self._planner.settle(name, outcome))
        self._carry_out(self._planner.give_up(now_s))

    def _carry_out(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            if isinstance(decision, Order):
                self._send(decision)
            elif isinstance(decision, Returned):
                self.returned[decision.result] += 1
                fields = {"id": decision.order.piece.id, "picker": decision.order.picker.name}
                self._events.note("returned", fields | {"result": decision.result})
            else:
                self._count(decision)

    def _send(self, order: Order) -> None:
        # The process can be held up between planning and here.
        if order.revision == order.candidate.revision and self._clock() > order.due_s - order.picker.lead_s:
            self._carry_out([Returned(order, "late"), *self._planner.unsent(order, "late")])
            return
        message = command(order, unix_ms_at_zero(self._clock))
        sent = self._links[order.picker.name].send(message)
        self._timer("link", [message.id])
        if sent:
            kind = "pick" if isinstance(message, Pick) else "cancel"
            self._events.note(kind, {"picker": order.picker.name, **message.model_dump(exclude_none=True)})
        else:
            self._carry_out(self._planner.unsent(order, "link failed"))

    def _count(self, final: FinalState) -> None:
        self.states[final.state] += 1
        if final.state == "skipped":
            self.skipped[str(final.reason)] += 1
        piece = final.piece
        fields = {"id": piece.id, "material": piece.material, "result": final.state, "reason": final.reason}
        picker = {"picker": final.picker} if final.picker else {}
        self._events.note("outcome" if picker else "passed", {**fields, "value": final.value, **picker})
