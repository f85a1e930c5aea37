"""Carries the planner's orders to the pickers and their outcomes back, and counts how each piece ends."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Mapping

from pickline.belt.odometer import Position
from pickline.daemon.events import Events
from pickline.daemon.line import Lap
from pickline.sorting.orders import Fate, Order
from pickline.sorting.piece import Piece
from pickline.sorting.planner import Decision, Planner
from pickline_bridge.link import Link
from pickline_bridge.messages import Cancel, Pick, unix_ms

log = logging.getLogger(__name__)

GRACE_MS = 50
"""A pick expires this long after it is due, which is as far as a picker's clock may be off."""
JAW_CLEARANCE_MM = 20.0

Clock = Callable[[], float]
"""The present, on the clock of the frames' capture times."""


class Dispatcher:
    def __init__(
        self, planner: Planner, links: Mapping[str, Link], armed: bool, events: Events, clock: Clock, lap: Lap
    ) -> None:
        self._clock = clock
        self._planner, self._links, self._events, self._lap = planner, links, events, lap
        self.armed = armed
        self._run_id: str | None = None
        self.materials: Counter[str] = Counter()
        self.states: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()

    @property
    def problems(self) -> dict[str, str | None]:
        return {f"picker {name}": link.problem for name, link in self._links.items()}

    def take(self, pieces: list[Piece], run_id: str) -> None:
        """`run_id` is the present run. Pieces and picks of an earlier one have no known place."""
        for piece in pieces:
            self.materials[piece.material] += 1
            self._events.note("piece", piece.as_event())
        decisions = [fate for piece in pieces if piece.run_id != run_id for fate in self._planner.add(piece)]
        if run_id != self._run_id:
            self._events.note("run", {"run_id": run_id, "after": self._run_id})
            if self._run_id:
                log.warning("The belt's position was lost, so pieces may have gone by unseen. New run: %s", run_id)
            self._run_id, reason = run_id, "belt position unknown"
            decisions += self._planner.withdraw(self._clock(), reason) + self._planner.drop_waiting(reason)
        decisions += [fate for piece in pieces if piece.run_id == run_id for fate in self._planner.add(piece)]
        self._carry_out(decisions)

    def dispatch(self, position: Position) -> None:
        barred = {name: "picker not ready" for name, link in self._links.items() if link.problem}
        decisions = self._planner.plan(
            position, self._clock(), barred if self.armed else dict.fromkeys(self._links, "disarmed")
        )
        self._lap("plan")
        self._carry_out(decisions)
        self._collect(self._clock())

    def stop(self, withdraw: bool) -> None:
        """Gives every piece its end. Picks that are out are withdrawn, or else left to finish."""
        decisions = self._planner.withdraw(self._clock(), "line stopped") if withdraw else []
        self._carry_out(decisions + self._planner.drop_waiting("line stopped" if self.armed else "disarmed"))
        now_s, started_s, most_s = self._clock(), time.monotonic(), 1 if withdraw else math.inf
        while self._planner.outstanding:
            time.sleep(0.01)
            waited_s = time.monotonic() - started_s
            self._collect(now_s + waited_s if waited_s < most_s else math.inf)
            self._events.release()

    def _collect(self, now_s: float) -> None:
        for name, link in self._links.items():
            for outcome in link.outcomes():
                self._carry_out(self._planner.settle(name, outcome.id, outcome.result))
        self._carry_out(self._planner.give_up(now_s))

    def _carry_out(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            if isinstance(decision, Fate):
                self._count(decision)
                continue
            message = command(decision, self._clock())
            sent = self._links[decision.arm.name].send(message)
            self._lap("link", [message.id])
            if sent:
                kind = "pick" if isinstance(message, Pick) else "cancel"
                self._events.note(kind, {"picker": decision.arm.name, **message.model_dump()})
            elif decision.revision == 0:
                self._carry_out(self._planner.unsent(decision))

    def _count(self, fate: Fate) -> None:
        self.states[fate.state] += 1
        if fate.state == "skipped":
            self.skipped[str(fate.reason)] += 1
        fields = {
            "id": fate.piece.id,
            "material": fate.piece.material,
            "result": fate.state,
            "reason": fate.reason,
        }
        self._events.note(*("outcome", {**fields, "picker": fate.picker}) if fate.picker else ("passed", fields))


def command(order: Order, now_s: float) -> Pick | Cancel:
    """The wall clock is read here alone, so that a step in it disturbs no plan."""
    piece = order.piece
    if order.withdrawn:
        return Cancel(id=piece.id, run_id=piece.run_id, revision=order.revision, reason=order.withdrawn)
    due_unix_ms = unix_ms() + round((order.due_s - now_s) * 1000)
    return Pick(
        id=piece.id,
        run_id=piece.run_id,
        revision=order.revision,
        material=piece.material,
        bin=order.bin,
        belt_mm=piece.belt_mm,
        x_mm=round(order.x_mm, 1),
        y_mm=round(piece.y_mm + piece.shape.grasp_mm[1], 1),
        due_unix_ms=due_unix_ms,
        expires_unix_ms=due_unix_ms + GRACE_MS,
        speed_mm_s=round(order.speed_mm_s, 1),
        angle_deg=piece.shape.angle_deg,
        opening_mm=round(min(piece.shape.grip_mm + JAW_CLEARANCE_MM, order.arm.max_opening_mm), 1),
    )
