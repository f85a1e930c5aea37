"""A simulated picker at the far end of a real link. It knows the truth, and takes only what is really there."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pickline.config.pickers import ArmConfig, EjectorConfig
from pickline.twin.score import NEAR_MM, depth_in
from pickline.twin.truth import Truth
from pickline_bridge.clock import unix_ms_at_zero
from pickline_bridge.link import REMEMBERED, PickerEnd
from pickline_bridge.messages import Cancel, Outcome, Pick

LEAST_DEPTH_MM = 3.0
"""A grasp nearer to the piece's edge slips."""
CYCLE_SLACK_S = 0.02
"""For the rounding of times on a link."""


@dataclass(frozen=True, slots=True)
class Grasp:
    piece: int
    """Its index in the truth."""
    depth_mm: float
    """How far inside the piece's outline the grasp point was."""
    bin: int


class SimulatedPicker:
    def __init__(
        self, config: ArmConfig | EjectorConfig, end: PickerEnd, truth: Truth, clock: Callable[[], float]
    ) -> None:
        """`clock` gives the present on the truth's clock. An ejector row needs its `across_mm`."""
        self._config, self._end, self._truth, self._clock = config, end, truth, clock
        self._queued: dict[str, Pick] = {}
        self._done: dict[str, None] = {}
        self._free_s = -math.inf
        self.grasps: list[Grasp] = []
        self.misses = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name=config.name, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._end.close()

    def _serve(self) -> None:
        while not self._closing.is_set():
            while message := self._end.receive(0.01):
                self._accept(message)
            for pick in sorted(self._queued.values(), key=_wait_s):
                if _wait_s(pick) <= 0:
                    del self._queued[pick.id]
                    self._done[pick.id], taken = None, self._act(pick)
                    self.misses += not taken
                    self._report(pick, "picked" if taken else "missed")
            while len(self._done) > REMEMBERED:
                del self._done[next(iter(self._done))]

    def _accept(self, message: Pick | Cancel) -> None:
        if message.id in self._done:
            return
        if isinstance(message, Cancel):
            self._queued.pop(message.id, None)
            self._report(message, "cancelled")
        elif message.id in self._queued or _wait_s(message) >= self._config.lead_ms / 1000:
            self._queued[message.id] = message
        else:
            self._report(message, "late")

    def _report(self, message: Pick | Cancel, result: Literal["picked", "missed", "late", "cancelled"]) -> None:
        self._end.report(Outcome(id=message.id, result=result, revision=message.revision))

    def _act(self, pick: Pick) -> bool:
        at_s, config = (pick.due_unix_ms - unix_ms_at_zero(self._clock)) / 1000, self._config
        if isinstance(config, EjectorConfig):
            assert pick.pulse and config.across_mm
            lane = (pick.pulse.first_lane + pick.pulse.last_lane + 1) / 2
            y_mm = config.across_mm[0] + (config.across_mm[1] - config.across_mm[0]) * lane / config.lanes
            return self._take(pick, at_s + pick.pulse.length_ms / 2000, config.at_mm, y_mm)
        if at_s < self._free_s - CYCLE_SLACK_S or not config.reach_mm[0] <= pick.x_mm <= config.reach_mm[1]:
            return False
        self._free_s = at_s + config.cycle_s + config.travel_s.get(pick.bin, 0)
        return self._take(pick, at_s, pick.x_mm, pick.y_mm)

    def _take(self, pick: Pick, at_s: float, x_mm: float, y_mm: float) -> bool:
        belt_mm, pieces = self._truth.drive.travel_at(at_s) - x_mm, self._truth.pieces
        under = [
            Grasp(index, depth, pick.bin)
            for index in self._truth.near(belt_mm, NEAR_MM)
            if (depth := depth_in(pieces[index], belt_mm, y_mm)) >= LEAST_DEPTH_MM
        ]
        self.grasps += [max(under, key=lambda grasp: grasp.depth_mm)] if under else []
        return bool(under)


def _wait_s(pick: Pick) -> float:
    return pick.due_unix_ms / 1000 - time.time()
