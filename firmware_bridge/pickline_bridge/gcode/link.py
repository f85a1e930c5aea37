"""The link to a G-code machine. The firmware knows nothing of picks, so the picker's rules are kept here."""

import contextlib
import logging
import math
import threading
import time
from collections import deque

from pickline_bridge.address import Address
from pickline_bridge.clock import unix_ms_at_zero
from pickline_bridge.errors import LinkError
from pickline_bridge.gcode.driver import Driver
from pickline_bridge.gcode.firmware import HomingHaltedError, MachineError
from pickline_bridge.gcode.machine import MachineLayout, MotionLimits
from pickline_bridge.gcode.stroke import TRIAL_SHARE, Stroke, UnreachableError
from pickline_bridge.link import REMEMBERED, StopInput, drained, forget_oldest
from pickline_bridge.messages import Cancel, Outcome, Pick, Result, unix_ms

log = logging.getLogger(__name__)

HEARTBEAT_LOST_S = 0.5
IDLE_S = 0.05
RETRY_S = 1.0
MOST_WAITING = 64
CLOSING_S = 10.0
REFUSALS_IN_A_ROW = 5
REFUSALS_SHOWN_S = 10.0
STARTING = "Its firmware has not answered yet."


def _stays_clear(stroke: Stroke, pick: Pick) -> bool:
    """Whether a stroke that is given up has stayed above the piece's top."""
    assert pick.pose
    return bool(stroke.on_ramp(TRIAL_SHARE)[2] - pick.pose.z > (pick.height_mm or 0))


class GcodeLink:
    """The daemon's end of a G-code link. A thread drives the machine, which moves only while the line is armed."""

    def __init__(self, address: Address, machine: MachineLayout) -> None:
        self._address = address
        self._machine = machine
        self._driver = Driver(address, machine)
        self._lock = threading.Lock()
        self._waiting: dict[str, Pick] = {}
        self._begun: dict[str, None] = {}
        self._cancelled_under_way: str | None = None
        self._outcomes: deque[Outcome] = deque(maxlen=REMEMBERED)
        self._stop = StopInput()
        self._armed_s = -math.inf
        self._armed_again = threading.Event()
        self._news = threading.Event()
        self._closing = threading.Event()
        self._state: str | None = STARTING
        self._refusals = 0
        self._refusal = ""
        self._refusals_s = -math.inf
        self._thread = threading.Thread(target=self._serve, name="gcode", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        if not self._thread.is_alive():
            return "Its driver has ended with the error that is in the log. Start the line again."
        if not self._state and time.monotonic() - self._refusals_s < REFUSALS_SHOWN_S:
            return f"It has refused {REFUSALS_IN_A_ROW} picks in a row, because {self._refusal}."
        return self._state

    @property
    def stopped(self) -> bool:
        return self._stop.read()

    @property
    def limits(self) -> MotionLimits | None:
        """The firmware's, once it has answered."""
        return self._driver.limits

    def beat(self, armed: bool) -> None:
        if armed and self._armed_s == -math.inf:
            self._armed_again.set()
        self._armed_s = time.monotonic() if armed else -math.inf

    def send(self, message: Pick | Cancel) -> bool:
        with self._lock:
            earlier = self._waiting.get(message.id)
            if message.id in self._begun:
                if isinstance(message, Cancel):
                    self._cancelled_under_way = message.id
                return isinstance(message, Cancel)
            if earlier and earlier.revision >= message.revision:
                return True
            if isinstance(message, Cancel):
                self._waiting.pop(message.id, None)
                self._report(message, "cancelled")
            elif self.problem or len(self._waiting) >= MOST_WAITING or unix_ms() > message.expires_unix_ms:
                return False
            else:
                self._waiting[message.id] = message
        self._news.set()
        return True

    def outcomes(self) -> list[Outcome]:
        return drained(self._outcomes)

    def close(self) -> None:
        """A cycle that is under way is finished first."""
        self._closing.set()
        self._news.set()
        self._thread.join(CLOSING_S)
        if self._thread.is_alive():
            with contextlib.suppress(MachineError):
                self._driver.firmware.halt()
        self._driver.close()

    @property
    def _armed(self) -> bool:
        return time.monotonic() - self._armed_s < HEARTBEAT_LOST_S and not self._closing.is_set()

    def _serve(self) -> None:
        while True:
            try:
                self._driver.start()
                self._state = None
                while not self._closing.is_set():
                    self._turn()
                return
            except MachineError as error:
                self._fail(error)
            except ValueError:
                if self._closing.is_set():  # `close` has shut the port under a machine that took too long
                    return
                raise
            if not self._reopen():
                return

    def _fail(self, error: MachineError) -> None:
        """Once a machine has answered, it takes a person to set it moving again."""
        needs_a_person = self._driver.limits is not None and not isinstance(error, HomingHaltedError)
        self._state = f"{error} Then disarm the line and arm it again." if needs_a_person else str(error)
        self._armed_again.clear()
        self._stop.set(error.is_stop)
        self._stop.set(False)
        with contextlib.suppress(MachineError):
            self._driver.firmware.halt()
        self._cancel_waiting()
        while needs_a_person and not self._closing.is_set() and not self._armed_again.wait(IDLE_S):
            pass

    def _reopen(self) -> bool:
        """False if the link is closing."""
        self._driver.close()
        wait_s = 0 if self._driver.limits else RETRY_S
        while not self._closing.wait(wait_s):
            try:
                self._driver = Driver(self._address, self._machine)
                return True
            except LinkError:
                self._state = f"{self._address} is unplugged."
                wait_s = RETRY_S
        return False

    def _turn(self) -> None:
        self._news.clear()
        self._driver.firmware.check()
        if not self._armed:
            self._cancel_waiting()
        elif not self._driver.homed:
            self._state = "It is homing."
            self._driver.home(lambda: self._armed)
            self._state = None
        with self._lock:
            pick = min(self._waiting.values(), key=lambda each: each.due_unix_ms, default=None)
        if pick and self._driver.homed:
            self._attempt(pick)
        else:
            self._news.wait(IDLE_S)

    def _attempt(self, pick: Pick) -> None:
        """Goes to the stroke's start and waits there. It returns early if the pick is corrected or cancelled."""
        driver = self._driver
        due_s = (pick.due_unix_ms - unix_ms_at_zero()) / 1000
        try:
            stroke = self._stroke_for(pick)
        except UnreachableError as error:
            self._refuse(pick, "cancelled", str(error))
            return
        if time.monotonic() + driver.seconds_to(stroke.start) + stroke.shortest_run_up_s > due_s:
            self._refuse(pick, "late", "it cannot get there in time. Raise lead_ms and cycle_s, as doctor says")
            return
        driver.go_to(stroke.start)
        driver.wait_until(due_s - stroke.run_up_s, lambda seconds: self._is_overtaken(pick, seconds))
        with self._lock:
            if self._waiting.get(pick.id) is not pick or not self._armed:
                return
            del self._waiting[pick.id]
            self._begun[pick.id] = None
            forget_oldest(self._begun)
        result: Result = "missed"
        try:
            result = self._carry_out(pick, stroke, due_s)
        finally:
            self._report(pick, result)

    def _is_overtaken(self, pick: Pick, wait_s: float) -> bool:
        if self._news.wait(wait_s):
            self._news.clear()
        return self._waiting.get(pick.id) is not pick or not self._armed

    def _stroke_for(self, pick: Pick) -> Stroke:
        assert self._driver.limits
        if pick.pose is None or pick.pose.grasp is None:
            raise UnreachableError("it is not calibrated. Run `pickline calibrate`")
        if pick.bin not in self._machine.bins:
            raise UnreachableError(f"it has no bin {pick.bin}. Add it to gcode.bins")
        if pick.gripper == "suction" and pick.height_source is None:
            raise UnreachableError("a piece's height is not known. Give each material a default height")
        return Stroke(pick.pose, self._machine, self._driver.limits)

    def _carry_out(self, pick: Pick, stroke: Stroke, due_s: float) -> Result:
        """Once begun, a stroke runs to its end: a gripper that stopped on the belt would be hit by what follows."""
        driver = self._driver
        if not driver.descend(stroke, due_s):
            return "late" if _stays_clear(stroke, pick) else "missed"
        self._refusals = 0
        # A vacuum takes time to build up, and does no harm early.
        if pick.gripper != "suction":
            driver.wait_until(due_s)
        grips = self._cancelled_under_way != pick.id and unix_ms() <= pick.expires_unix_ms
        if grips:
            driver.firmware.grip()
        driver.lift(stroke)
        if not grips:
            driver.firmware.finish_moves()
            return "missed"
        driver.drop(pick.bin)
        driver.wait_until(time.monotonic() + self._machine.release_s)
        return "picked"

    def _refuse(self, pick: Pick, result: Result, reason: str) -> None:
        with self._lock:
            if self._waiting.get(pick.id) is not pick:
                return
            del self._waiting[pick.id]
        self._report(pick, result)
        if reason != self._refusal:
            log.warning("%s refused a pick, because %s.", self._address, reason)
        self._refusal = reason
        self._refusals += 1
        if self._refusals % REFUSALS_IN_A_ROW == 0:
            self._refusals_s = time.monotonic()

    def _cancel_waiting(self) -> None:
        with self._lock:
            for pick in self._waiting.values():
                self._report(pick, "cancelled")
            self._waiting.clear()

    def _report(self, message: Pick | Cancel, result: Result) -> None:
        self._outcomes.append(Outcome(id=message.id, result=result, revision=message.revision))
