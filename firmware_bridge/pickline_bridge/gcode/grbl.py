"""GRBL 1.1, by its send-response protocol. The gripper is wired to the flood coolant's output."""

import math
import re
import time

from pickline_bridge.gcode.firmware import HOMING_S, STARTUP_S, LinePort, MachineError
from pickline_bridge.gcode.machine import MotionLimits

# Real-time commands, which act at once and get no `ok`.
RESET = b"\x18"
STATUS = b"?"
FEED_HOLD = b"!"
TOGGLE_FLOOD = b"\xa0"

STATUS_EVERY_S = 0.2
SILENT_AFTER_S = 1.5
LONGEST_MOVE_S = 60.0
BRAKING_S = 0.3

_ALARMS = {
    "1": "a limit switch was hit",
    "2": "a move was outside its soft limits, so check limits_mm",
    "3": "it was reset while it moved",
    **dict.fromkeys("6789", "homing failed, so check the limit switches"),
}
_ERRORS = {"5": "homing is not enabled, so set $22=1", "9": "it is locked by an alarm"}


class Grbl:
    """The host's side of GRBL's protocol."""

    moves_to_start = 1

    def __init__(self, port: LinePort) -> None:
        self._port = port
        self._homed = False
        self._asked_s = -math.inf
        self._unanswered_s = math.inf
        """Since when it has been asked for its status, and has said nothing."""

    def start(self) -> MotionLimits:
        self._homed = False
        self._reset()
        settings = {}
        for line in self._exchange("$$"):
            if setting := re.fullmatch(r"\$(\d+)=(\d+\.?\d*)", line):
                settings[int(setting[1])] = float(setting[2])
        if 11 not in settings or not all(settings.get(number) for number in (110, 111, 112, 120, 121, 122)):
            raise MachineError("GRBL does not list its speeds and accelerations. Check what $$ prints.")
        if not settings.get(22):
            raise MachineError("GRBL's homing is off, so it cannot know where it is. Fit switches, and set $22=1.")
        return MotionLimits(
            speeds_mm_s=tuple(settings[number] / 60 for number in (110, 111, 112)),
            accelerations_mm_s2=tuple(settings[number] for number in (120, 121, 122)),
            junction_deviation_mm=settings[11],
        )

    def home(self) -> None:
        # GRBL gives no status while it homes.
        self._exchange("$H", HOMING_S, silent_after_s=HOMING_S)
        self._homed = True
        self.send("G21 G90 G94 G54")

    def send(self, line: str) -> None:
        self._exchange(line)

    def finish_moves(self) -> None:
        self.send("G4 P0.01")

    def grip(self) -> None:
        # M8 would wait for the moves to end.
        self._port.write(TOGGLE_FLOOD)

    def release(self) -> None:
        self.send("M9")

    def check(self) -> None:
        while self._read(0, SILENT_AFTER_S) is not None:
            pass

    def halt(self) -> None:
        self._port.write(FEED_HOLD)
        self._port.discard_for(BRAKING_S)
        self._port.write(RESET)

    def _reset(self) -> None:
        deadline_s = time.monotonic() + STARTUP_S
        line = None
        while not (line and line.startswith("Grbl")):
            if time.monotonic() > deadline_s:
                raise MachineError("Nothing answers as GRBL. Check its power, the baud rate and ?firmware=.")
            if line is None:
                self._port.write(RESET)
            line = self._port.read_line(1)
        if line.startswith("Grbl 0."):
            raise MachineError("Its GRBL is older than 1.1, and cannot grip while it moves. Update it.")
        # A board that was just starting greets twice.
        self._port.discard_for(0.1)
        self._unanswered_s = math.inf

    def _exchange(self, line: str, most_s: float = LONGEST_MOVE_S, silent_after_s: float = SILENT_AFTER_S) -> list[str]:
        """Returns the lines that came before the `ok`."""
        self._port.write(f"{line}\n".encode())
        deadline_s = time.monotonic() + most_s
        lines: list[str] = []
        while time.monotonic() < deadline_s:
            answer = self._read(STATUS_EVERY_S / 2, silent_after_s)
            if answer == "ok":
                return lines
            if answer and answer.startswith("error:"):
                meaning = _ERRORS.get(answer.removeprefix("error:"), "see GRBL's list of errors")
                raise MachineError(f"GRBL refused `{line}` with {answer[:20]}: {meaning}.")
            if answer and answer.startswith("$"):
                lines.append(answer)
        raise MachineError(f"GRBL did not finish `{line}` in {most_s:g} s.")

    def _read(self, timeout_s: float, silent_after_s: float) -> str | None:
        now_s = time.monotonic()
        if now_s - self._asked_s >= STATUS_EVERY_S:
            self._port.write(STATUS)
            self._asked_s = time.monotonic()
            self._unanswered_s = min(self._unanswered_s, self._asked_s)
        line = self._port.read_line(timeout_s)
        if line is not None:
            self._unanswered_s = math.inf
            self._check_push_message(line)
        elif now_s - self._unanswered_s > silent_after_s:
            raise MachineError("GRBL has stopped answering. Check its power and its cable.")
        return line

    def _check_push_message(self, line: str) -> None:
        if line.startswith("ALARM:"):
            meaning = _ALARMS.get(line.removeprefix("ALARM:"), "see GRBL's list of alarms")
            raise MachineError(f"GRBL raised {line[:20]}: {meaning}.")
        if line.startswith("Grbl"):
            raise MachineError("GRBL was reset.", is_stop=True)
        if line.startswith("<Door"):
            raise MachineError("GRBL's safety door is open.", is_stop=True)
        if line.startswith("<Hold"):
            raise MachineError("GRBL's feed hold was pressed.", is_stop=True)
        if line.startswith("<Alarm") and self._homed:
            raise MachineError("GRBL is locked by an alarm.")
