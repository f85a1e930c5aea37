"""A simulated gantry on a pty. It is told nothing but G-code, and is judged by where its gripper really goes."""

import math
import os
import select
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from pickline.config.pickers import ArmConfig
from pickline.twin.gantry.controller import GripperPath, SimulatedController
from pickline.twin.picker import TakenPiece, piece_under
from pickline.twin.truth import Truth

LEVEL_MM = 3.0
"""The gripper is at the piece while it is this near to its lowest."""
MOST_SLIP_MM = 5.0
"""Of the gripper over the piece, while it takes hold."""
HEIGHT_TOLERANCE_MM = 8.0
"""What a cup's bellows make up for."""
BIN_RADIUS_MM = 20.0


def taken_on(path: GripperPath, arm: ArmConfig, truth: Truth) -> TakenPiece | None:
    """The piece that the gripper has stayed on for as long as it needs, and the bin over which it let go."""
    frame = arm.robot_frame
    assert arm.gcode and frame and frame.up
    if not path:
        return None
    times_s = np.array([time_s for time_s, _ in path])
    places = np.array([place for _, place in path])
    x_mm, y_mm, height_mm = np.linalg.solve(
        np.array([frame.along, frame.across, frame.up]).T, (places - frame.origin).T
    )
    level = np.flatnonzero(height_mm <= height_mm.min() + LEVEL_MM)
    first = level[0]
    last = np.searchsorted(times_s, times_s[first] + arm.gcode.grip_ms / 1000)
    if last > level[-1]:
        return None
    bins = arm.gcode.bins
    bin_number = next((number for number in bins if math.dist(bins[number], places[-1, :2]) < BIN_RADIUS_MM), -1)
    at_first, at_last = (piece_under(truth, times_s[at], x_mm[at], y_mm[at], bin_number) for at in (first, last))
    if not (at_first and at_last and at_first.piece == at_last.piece):
        return None
    travel_mm = truth.drive.travel_at(times_s[last]) - truth.drive.travel_at(times_s[first])
    slip_mm = math.hypot(x_mm[last] - x_mm[first] - travel_mm, y_mm[last] - y_mm[first])
    top_mm = truth.pieces[at_first.piece].height_mm
    lowest_mm = top_mm - HEIGHT_TOLERANCE_MM if arm.gripper == "suction" else -1
    at_its_height = lowest_mm <= height_mm.min() <= top_mm + HEIGHT_TOLERANCE_MM
    return at_first if slip_mm <= MOST_SLIP_MM and at_its_height else None


class SimulatedGantry:
    """A simulated controller behind an open descriptor, which the caller closes afterwards."""

    def __init__(
        self,
        arm: ArmConfig,
        controller: SimulatedController,
        descriptor: int,
        truth: Truth,
        clock: Callable[[], float],
    ) -> None:
        """`clock` gives the present on the truth's clock."""
        self._arm = arm
        self._controller = controller
        self._descriptor = descriptor
        self._truth = truth
        self._clock = clock
        self.lock = threading.Lock()
        """Hold it to touch the controller."""
        self.grasps: list[TakenPiece] = []
        self.misses = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name=arm.name, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _serve(self) -> None:
        controller = self._controller
        while not self._closing.is_set():
            data = b""
            if select.select([self._descriptor], [], [], 0.002 if controller.owes_an_answer else 0.02)[0]:
                data = os.read(self._descriptor, 4096)
            with self.lock:
                controller.receive(data, time.monotonic())
                said = bytes(controller.said)
                controller.said.clear()
            if said:
                with suppress(OSError):
                    os.write(self._descriptor, said)
            while controller.paths:
                self._judge(controller.paths.popleft())

    def _judge(self, path: GripperPath) -> None:
        # A thread that is held up between reading the two clocks gets too small a value.
        offset_s = max(self._clock() - time.monotonic() for _ in range(3))
        taken = taken_on([(time_s + offset_s, place) for time_s, place in path], self._arm, self._truth)
        if taken:
            self.grasps.append(taken)
        else:
            self.misses += 1
