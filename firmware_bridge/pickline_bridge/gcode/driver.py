"""The steps of a machine's cycle, each of which returns when it is done."""

import statistics
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from pickline_bridge.address import Address
from pickline_bridge.gcode.firmware import Firmware, HomingHaltedError, LinePort
from pickline_bridge.gcode.grbl import Grbl
from pickline_bridge.gcode.machine import MachineLayout, MotionLimits, Point
from pickline_bridge.gcode.marlin import Marlin
from pickline_bridge.gcode.stroke import TRIAL_SHARE, Move, Stroke, fastest_move, seconds_between

OVERHEAD_S = 0.03
"""For each move from rest to rest: its lines on the wire, and the firmware's word that it has ended."""
MOST_LAG_MM = 5.0
"""A stroke that may have started so late that it lags the piece by more is given up."""
LEAST_DOUBT_S = 0.008


def seconds_needed(stroke: Stroke, machine: MachineLayout, limits: MotionLimits) -> tuple[float, float]:
    """The lead time and the cycle of this stroke, with the bins that are furthest away."""
    bins = [machine.bin_point(number) for number in machine.bins]
    lead_s = max(seconds_between(point, stroke.start, limits) for point in bins) + OVERHEAD_S + stroke.run_up_s
    to_bin_s = max(seconds_between(stroke.end, point, limits) for point in bins) + OVERHEAD_S
    return lead_s, lead_s + stroke.run_out_s + to_bin_s + machine.release_s


class Driver:
    """A machine on an open port. One thread uses it, and each call may raise MachineError."""

    def __init__(self, address: Address, machine: MachineLayout) -> None:
        self._machine = machine
        self._port = LinePort(address)
        self.close = self._port.close
        self.firmware: Firmware = Grbl(self._port)
        if address.options.get("firmware") == "marlin":
            assert machine.grip_pin is not None
            self.firmware = Marlin(self._port, machine.grip_pin)
        self.limits: MotionLimits | None = None
        self._place: Point | None = None
        self._turnarounds_s: deque[float] = deque(maxlen=15)

    @property
    def homed(self) -> bool:
        return self._place is not None

    def start(self) -> None:
        self.limits = self.firmware.start()

    def home(self, may_move: Callable[[], bool]) -> None:
        """Raises HomingHaltedError as soon as `may_move` is false. The caller then halts the machine."""

        def check() -> None:
            if not may_move():
                raise HomingHaltedError("Its homing was halted, because the line is disarmed.")

        self._port.before_waiting = check
        try:
            self._home_and_park()
        finally:
            self._port.before_waiting = None

    def seconds_to(self, point: Point) -> float:
        assert self.limits and self._place is not None
        return seconds_between(self._place, point, self.limits) + OVERHEAD_S

    def go_to(self, point: Point) -> None:
        assert self.limits and self._place is not None
        self._set_off(self._place, fastest_move(self._place, point, self.limits))
        self.firmware.finish_moves()
        self._place = point

    def descend(self, stroke: Stroke, due_s: float) -> bool:
        """Sets off on the stroke, to be at the grasp at `due_s`.

        False if it is too late for that. The gripper has then gone no further than `TRIAL_SHARE` of the ramp.
        """
        start_s = time.monotonic() + self._setting_off_s(stroke.ramp)
        ramp = stroke.ramp_for(due_s - start_s)
        if ramp is None:
            return False
        self._set_off(stroke.start, Move(stroke.on_ramp(TRIAL_SHARE), ramp.speed_mm_s))
        # The machine has started some time before its answer came, and this computer may have been held up.
        doubt_s = time.monotonic() - start_s - min(self._turnarounds_s)
        if doubt_s > max(MOST_LAG_MM / stroke.belt_mm_s, LEAST_DOUBT_S):
            self._place = stroke.on_ramp(TRIAL_SHARE)
            self.go_to(stroke.start)
            return False
        # Marlin fixes a move's exit speed when the move begins, so the ramp's last part is a short one.
        for move in (Move(stroke.on_ramp(1 - TRIAL_SHARE), ramp.speed_mm_s), ramp, *stroke.to_grasp):
            self.firmware.send(move.gcode)
        return True

    def lift(self, stroke: Stroke) -> None:
        for move in stroke.from_grasp:
            self.firmware.send(move.gcode)
        self._place = stroke.end

    def drop(self, bin_number: int) -> None:
        assert self._place is not None
        over_bin = self._machine.bin_point(bin_number)
        over_bin[2] = self._place[2]
        self.go_to(over_bin)
        self.firmware.release()

    def wait_until(self, time_s: float, sleep: Callable[[float], object] = time.sleep) -> None:
        """A `sleep` that returns something true ends the wait."""
        while time.monotonic() < time_s:
            if sleep(min(max(time_s - time.monotonic(), 0), 0.1)):
                return
            if time_s - time.monotonic() > 1:
                self.firmware.check()

    def _home_and_park(self) -> None:
        """It rises, and goes to wait over the first bin."""
        assert self.limits
        self.firmware.home()
        speed_mm_s = min(self.limits.speeds_mm_s)
        parked = self._machine.bin_point(min(self._machine.bins))
        self.firmware.send(f"G1 Z{parked[2]:.3f} F{speed_mm_s * 60:.0f}")
        self.firmware.send(Move(parked, speed_mm_s).gcode)
        self.firmware.finish_moves()
        self._place = parked

    def _set_off(self, start: Point, move: Move) -> None:
        """Sends a move from rest, in as many parts as the firmware waits for."""
        for point in np.linspace(start, move.to, self.firmware.moves_to_start + 1)[1:]:
            sent_s = time.monotonic()
            self.firmware.send(Move(point, move.speed_mm_s).gcode)
            self._turnarounds_s.append(time.monotonic() - sent_s)

    def _setting_off_s(self, move: Move) -> float:
        """From the call of `_set_off` until the machine moves."""
        turnaround_s = statistics.median(self._turnarounds_s or [0])
        return (self.firmware.moves_to_start - 1) * turnaround_s + self._port.seconds_for(move.gcode)
