"""A simulated picker at the far end of a real link. It knows the truth, and takes only what is really there."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

from pickline.config.pickers import ArmConfig, EjectorConfig
from pickline.twin.score import NEAR_MM, depth_in
from pickline.twin.truth import Truth
from pickline_bridge.clock import unix_ms_at_zero
from pickline_bridge.link import PickerEnd, forget_oldest
from pickline_bridge.messages import Cancel, Outcome, Pick, Result

LEAST_DEPTH_MM = 3.0
"""A grasp nearer to the piece's edge slips."""
CYCLE_SLACK_S = 0.02
"""For the rounding of times on a link."""
STEP_S = 0.01


@dataclass(frozen=True, slots=True)
class TakenPiece:
    """A piece that a simulated picker has really got hold of."""

    piece: int
    """Its index in the truth."""
    depth_mm: float
    """How far inside the piece's outline the grasp point was."""
    bin: int


def piece_under(truth: Truth, time_s: float, x_mm: float, y_mm: float, bin_number: int) -> TakenPiece | None:
    """The piece that a gripper at this place would hold."""
    belt_mm = truth.drive.travel_at(time_s) - x_mm
    near = [
        TakenPiece(index, depth_in(truth.pieces[index], belt_mm, y_mm), bin_number)
        for index in truth.near(belt_mm, NEAR_MM)
    ]
    deepest = max(near, key=lambda taken: taken.depth_mm, default=None)
    return deepest if deepest and deepest.depth_mm >= LEAST_DEPTH_MM else None


class SimulatedPicker:
    """An arm or an ejector row that keeps to its lead time, its cycle and its reach."""

    def __init__(
        self,
        config: ArmConfig | EjectorConfig,
        end: PickerEnd,
        truth: Truth,
        clock: Callable[[], float],
        threaded: bool = True,
    ) -> None:
        """`clock` gives the present on the truth's clock. An ejector row needs its `across_mm`.

        Without a thread, as on simulated time, call `step` after each command and whenever the clock has moved.
        """
        self._config = config
        self._end = end
        self._truth = truth
        self._clock = clock
        self._queued: dict[str, tuple[float, Pick]] = {}
        """Each with its due time on the truth's clock."""
        self._done: dict[str, None] = {}
        self._free_s = -math.inf
        self.grasps: list[TakenPiece] = []
        self.misses = 0
        self.late_corrections = 0
        """Corrections that came inside the lead time, when the picker was on its way already."""
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name=config.name, daemon=True) if threaded else None
        if self._thread:
            self._thread.start()

    def step(self, wait_s: float = 0) -> None:
        """Takes the commands that have come, and carries out those that are due."""
        while message := self._end.receive(wait_s):
            self._accept(message)
        for due_s, pick in sorted(self._queued.values(), key=lambda each: each[0]):
            if due_s <= self._clock():
                self._carry_out(pick, due_s)

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join()
        self._end.close()

    def _serve(self) -> None:
        while not self._closing.is_set():
            self.step(STEP_S)

    def _accept(self, message: Pick | Cancel) -> None:
        if message.id in self._done:
            return
        earlier = self._queued.pop(message.id, None)
        if isinstance(message, Cancel):
            self._report(message, "cancelled")
            return
        due_s = (message.due_unix_ms - unix_ms_at_zero(self._clock)) / 1000
        if due_s - self._clock() >= self._config.lead_ms / 1000:
            self._queued[message.id] = due_s, message
            return
        # It can no longer get to the new place, and the old one is known to be wrong.
        if earlier:
            self.late_corrections += 1
        self._report(message, "late")

    def _carry_out(self, pick: Pick, due_s: float) -> None:
        del self._queued[pick.id]
        self._done[pick.id] = None
        forget_oldest(self._done)
        config = self._config
        taken = (
            self._blow(config, pick, due_s) if isinstance(config, EjectorConfig) else self._grip(config, pick, due_s)
        )
        if taken:
            self.grasps.append(taken)
        else:
            self.misses += 1
        self._report(pick, "picked" if taken else "missed")

    def _blow(self, row: EjectorConfig, pick: Pick, due_s: float) -> TakenPiece | None:
        assert pick.pulse and row.across_mm
        middle_lane = (pick.pulse.first_lane + pick.pulse.last_lane + 1) / 2
        y_mm = row.across_mm[0] + (row.across_mm[1] - row.across_mm[0]) * middle_lane / row.lanes
        return piece_under(self._truth, due_s + pick.pulse.length_ms / 2000, row.at_mm, y_mm, pick.bin)

    def _grip(self, arm: ArmConfig, pick: Pick, due_s: float) -> TakenPiece | None:
        if due_s < self._free_s - CYCLE_SLACK_S or not arm.reach_mm[0] <= pick.x_mm <= arm.reach_mm[1]:
            return None
        self._free_s = due_s + arm.cycle_s + arm.travel_s.get(pick.bin, 0)
        return piece_under(self._truth, due_s, pick.x_mm, pick.y_mm, pick.bin)

    def _report(self, message: Pick | Cancel, result: Result) -> None:
        self._end.report(Outcome(id=message.id, result=result, revision=message.revision))
