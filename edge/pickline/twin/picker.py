"""A simulated arm at the far end of a real link. It knows the truth, and takes only what is really there."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from pickline.daemon.config import PickerConfig
from pickline.twin.score import NEAR_MM, depth_in
from pickline.twin.truth import Truth
from pickline_bridge.link import PickerEnd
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
    right_material: bool


class SimulatedPicker:
    def __init__(self, config: PickerConfig, end: PickerEnd, truth: Truth, clock: Callable[[], float]) -> None:
        """`clock` gives the present on the truth's clock."""
        self._config, self._end, self._truth, self._clock = config, end, truth, clock
        self._queued: dict[str, Pick] = {}
        self._free_s = -math.inf
        self.grasps: list[Grasp] = []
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
                    self._end.report(Outcome(id=pick.id, result="picked" if self._grasp(pick) else "missed"))

    def _accept(self, message: Pick | Cancel) -> None:
        if isinstance(message, Cancel):
            if self._queued.pop(message.id, None):
                self._end.report(Outcome(id=message.id, result="cancelled"))
        elif message.id in self._queued or _wait_s(message) >= self._config.lead_ms / 1000:
            self._queued[message.id] = message
        elif message.revision == 0:
            self._end.report(Outcome(id=message.id, result="late"))

    def _grasp(self, pick: Pick) -> bool:
        at_s, (start_mm, end_mm) = self._clock() + _wait_s(pick), self._config.reach_mm
        if at_s < self._free_s - CYCLE_SLACK_S or not start_mm <= pick.x_mm <= end_mm:
            return False
        self._free_s = at_s + self._config.cycle_s
        belt_mm, pieces = self._truth.drive.travel_at(at_s) - pick.x_mm, self._truth.pieces
        under = [
            Grasp(index, depth, pieces[index].material.casefold() == pick.material.casefold())
            for index in self._truth.near(belt_mm, NEAR_MM)
            if (depth := depth_in(pieces[index], belt_mm, pick.y_mm)) >= LEAST_DEPTH_MM
        ]
        self.grasps += [max(under, key=lambda grasp: grasp.depth_mm)] if under else []
        return bool(under)


def _wait_s(pick: Pick) -> float:
    return pick.due_unix_ms / 1000 - time.time()
