"""Carries the planner's orders to the pickers and their outcomes back, and counts how each piece ends."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from pickline.belt.position import Position
from pickline.config.pickers import PickerConfig
from pickline.events.bus import EventBus
from pickline.planning.commands import command
from pickline.planning.orders import FinalState, Order, Returned
from pickline.planning.picker_monitor import AnswerMonitor, ClearanceMonitor, LatenessMonitor
from pickline.planning.planner import POSITION_UNKNOWN, Decision, Planner
from pickline.planning.recipe import Recipe
from pickline.timing import StageTimer
from pickline.tracking.piece import Piece
from pickline_bridge.clock import unix_ms_at_zero
from pickline_bridge.link import Link, WarningLink
from pickline_bridge.messages import Pick

log = logging.getLogger(__name__)

Clock = Callable[[], float]
"""The present, on the clock of the frames' capture times."""


class Dispatcher:
    """The planner with its links, its clock and its counts. It belongs to the main loop's thread."""

    def __init__(
        self,
        planner: Planner,
        links: Mapping[str, Link],
        events: EventBus,
        clock: Clock,
        timer: StageTimer,
        pickers: Sequence[PickerConfig] = (),
    ) -> None:
        self._planner = planner
        self._links = links
        self._warning_links = {name: link for name, link in links.items() if isinstance(link, WarningLink)}
        self._events = events
        self._clock = clock
        self._timer = timer
        self._run_id: str | None = None
        silent = {picker.name for picker in pickers if not picker.reports_outcomes}
        self._answers = {name: AnswerMonitor(reports_outcomes=name not in silent) for name in links}
        self._lateness = LatenessMonitor()
        self._clearance = ClearanceMonitor({each.name: each.clearance_mm for each in pickers if each.clearance_mm})
        self.materials: Counter[str] = Counter()
        self.states: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.returned: Counter[str] = Counter()

    @property
    def problems(self) -> dict[str, str | None]:
        problems: dict[str, str | None] = {}
        for name, link in self._links.items():
            warning = self._warning_links[name].warning if name in self._warning_links else None
            problems[f"picker {name}"] = link.problem or self._answers[name].problem or warning
        return problems | {"timing": self._lateness.problem, "height": self._clearance.problem(self._clock())}

    @property
    def stopped(self) -> list[str]:
        """The pickers whose stop input is active."""
        return [name for name, link in self._links.items() if link.stopped]

    @property
    def under_way(self) -> int:
        return self._planner.under_way

    def take(self, pieces: list[Piece], run_id: str) -> None:
        """`run_id` is the present run. Pieces and picks of an earlier one have no known place."""
        if not pieces and run_id == self._run_id:
            return
        pieces = [self._planner.recipe.completed(piece) for piece in pieces]
        for piece in pieces:
            self.materials[piece.material] += 1
            self._clearance.note_piece(piece, self._clock())
            self._events.note("piece", piece.as_event())
        decisions = [self._planner.unplaced(piece) for piece in pieces if piece.run_id != run_id]
        if run_id != self._run_id:
            decisions += self._open_run(run_id)
        for piece in pieces:
            if piece.run_id == run_id:
                decisions += self._planner.add(piece)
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
        """Takes the outcomes that have come, and sends the picks that are due."""
        self.beat(armed)
        self._collect(self._clock())
        if position:
            decisions = self._planner.plan(position, self._clock(), self._barred(armed))
            self._timer("plan")
            self._carry_out(decisions)

    def withdraw_all(self) -> None:
        self._carry_out(self._planner.withdraw(self._clock(), "line stopped"))

    def drop_waiting(self, armed: bool) -> None:
        self._carry_out(self._planner.drop_waiting("line stopped" if armed else "disarmed"))

    def waits(self, most_s: float) -> Iterator[None]:
        """Yields now and then until every order has ended. After `most_s`, the rest are unconfirmed."""
        now_s = self._clock()
        started_s = time.monotonic()
        while self._planner.under_way:
            yield
            time.sleep(0.01)
            waited_s = time.monotonic() - started_s
            self._collect(now_s + waited_s if waited_s < most_s else math.inf)

    def _open_run(self, run_id: str) -> list[Decision]:
        self._events.note("run", {"run_id": run_id, "after": self._run_id})
        if self._run_id:
            log.warning("The belt's position was lost, so pieces may have gone by unseen. New run: %s", run_id)
        self._run_id = run_id
        return self._planner.withdraw(self._clock(), POSITION_UNKNOWN) + self._planner.drop_waiting(POSITION_UNKNOWN)

    def _barred(self, armed: bool) -> dict[str, str]:
        if not armed:
            return dict.fromkeys(self._links, "disarmed")
        return {name: "picker not ready" for name, link in self._links.items() if link.problem}

    def _collect(self, now_s: float) -> None:
        for name, link in self._links.items():
            for outcome in link.outcomes():
                self._answers[name].note_answer(outcome.id)
                self._carry_out(self._planner.settle(name, outcome))
        self._carry_out(self._planner.give_up(now_s))

    def _carry_out(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            if isinstance(decision, Order):
                self._send(decision)
            elif isinstance(decision, Returned):
                self._count_return(decision)
            else:
                self._count_end(decision)

    def _send(self, order: Order) -> None:
        # The process can be held up between planning and here.
        if not order.withdrawn and self._clock() > order.due_s - order.picker.lead_s:
            if order.revision == order.candidate.revision:
                self._count_return(Returned(order, "late"))
            self._carry_out(self._planner.unsent(order, "late"))
            return
        name = order.picker.name
        message = command(order, unix_ms_at_zero(self._clock))
        sent = self._links[name].send(message)
        self._timer("link", [message.id])
        if not sent:
            self._carry_out(self._planner.unsent(order, "link failed"))
            return
        self._answers[name].note_sent(message.id)
        kind = "pick" if isinstance(message, Pick) else "cancel"
        self._events.note(kind, {"picker": name, **message.model_dump(exclude_none=True)})

    def _count_return(self, returned: Returned) -> None:
        order = returned.order
        self.returned[returned.result] += 1
        self._events.note("returned", {"id": order.piece.id, "picker": order.picker.name, "result": returned.result})

    def _count_end(self, final: FinalState) -> None:
        self.states[final.state] += 1
        if final.state == "skipped":
            self.skipped[str(final.reason)] += 1
        self._lateness.note_end(final)
        fields = {
            "id": final.piece.id,
            "material": final.piece.material,
            "result": final.state,
            "reason": final.reason,
            "value": final.value,
        }
        if final.picker:
            self._answers[final.picker].note_end(final)
            self._events.note("outcome", fields | {"picker": final.picker})
        else:
            self._events.note("passed", fields)
