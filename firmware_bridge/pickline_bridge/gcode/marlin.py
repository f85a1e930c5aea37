"""Marlin 2, with numbered and checksummed lines, one at a time. M42 switches the gripper's pin."""

import functools
import operator
import re
import time

from pickline_bridge.gcode.firmware import HOMING_S, STARTUP_S, LinePort, MachineError
from pickline_bridge.gcode.machine import MotionLimits

SILENT_AFTER_S = 5.0
"""While Marlin works on a line, it says that it is busy every two seconds."""
CHECK_EVERY_S = 0.5
MOST_RESENDS = 5

_OF_THE_WIRE = re.compile(r"Error:.*Last Line", re.IGNORECASE)
"""An error after which Marlin asks for the line again."""
_REFUSAL = re.compile(r"Error:|!!|echo:\s*(Unknown command|endstops hit|Home .* first)", re.IGNORECASE)


def numbered(line: str, number: int) -> bytes:
    text = f"N{number} {line}".encode()
    return b"%b*%d\n" % (text, functools.reduce(operator.xor, text))


class Marlin:
    """The host's side of Marlin's protocol."""

    moves_to_start = 3
    """With fewer, it waits 100 ms for more."""

    def __init__(self, port: LinePort, grip_pin: int) -> None:
        self._port = port
        self._grip_pin = grip_pin
        self._number = 0
        self._heard_s = 0.0

    def start(self) -> MotionLimits:
        self._greet()
        limits = _limits_in(self._exchange("M503"))
        self.release()
        return limits

    def home(self) -> None:
        self._exchange("G28", HOMING_S)
        # Millimetres, absolute places, no override of the speed, no slowing of short moves, and motors that stay on.
        for line in ("G21", "G90", "M220 S100", "M205 B0", "M84 S0"):
            self.send(line)

    def send(self, line: str) -> None:
        self._exchange(line)

    def finish_moves(self) -> None:
        self.send("M400")

    def grip(self) -> None:
        self.send(f"M42 P{self._grip_pin} S255")

    def release(self) -> None:
        self.send(f"M42 P{self._grip_pin} S0")

    def check(self) -> None:
        while (line := self._port.read_line(0)) is not None:
            _check_push_message(line)
        if time.monotonic() - self._heard_s > CHECK_EVERY_S:
            self.finish_moves()

    def halt(self) -> None:
        # With no number a line is taken whatever went wrong before.
        self._port.write(f"M410\nM42 P{self._grip_pin} S0\n".encode())

    def _greet(self) -> None:
        deadline_s = time.monotonic() + STARTUP_S
        line = None
        while not (line and line.startswith("ok")):
            if time.monotonic() > deadline_s:
                raise MachineError(
                    "Nothing answers as Marlin. Check its power, the baud rate and ?firmware=. After a halt, reset it."
                )
            if line is None:
                self._port.write(b"M110 N0\n")
            line = self._port.read_line(1)
        self._port.discard_for(0.1)
        self._number = 0

    def _exchange(self, line: str, silent_after_s: float = SILENT_AFTER_S) -> list[str]:
        """Returns the lines that came before the `ok`."""
        self._number += 1
        for _ in range(MOST_RESENDS):
            self._port.write(numbered(line, self._number))
            answers = self._read_to_ok(silent_after_s)
            asked = [int(found[1]) for each in answers if (found := re.match(r"Resend:\s*N?(\d+)", each))]
            if not asked:
                return answers
            if asked[-1] != self._number:
                raise MachineError(f"Marlin asks for line {asked[-1]} in place of {self._number}. Did it restart?")
        raise MachineError("Marlin gets every line damaged. Check the cable and the baud rate.")

    def _read_to_ok(self, silent_after_s: float) -> list[str]:
        answers: list[str] = []
        deadline_s = time.monotonic() + HOMING_S
        while time.monotonic() < deadline_s:
            line = self._port.read_line(silent_after_s)
            if line is None:
                break
            self._heard_s = time.monotonic()
            if line.startswith("ok"):
                return answers
            _check_push_message(line)
            answers.append(line)
        raise MachineError("Marlin has stopped answering. Check its power and its cable.")


def _check_push_message(line: str) -> None:
    if line == "start":
        raise MachineError("Marlin was reset.", is_stop=True)
    if re.search(r"kill|halted", line, re.IGNORECASE):
        raise MachineError("Marlin has halted, by its kill switch or an error. Reset the board.", is_stop=True)
    if _REFUSAL.match(line) and not _OF_THE_WIRE.match(line):
        remedy = " Build it with DIRECT_PIN_CONTROL." if "M42" in line else ""
        raise MachineError(f"Marlin says: {line[:80]}.{remedy}")


def _limits_in(report: list[str]) -> MotionLimits:
    """From what M503 prints, such as `echo:  M203 X500.00 Y500.00 Z100.00 E25.00`."""
    settings: dict[str, dict[str, float]] = {}
    for line in report:
        if found := re.match(r"(?:echo:)?\s*(M20[1345]) (.*)", line):
            words = re.findall(r"([A-Z])(\d+\.?\d*)", found[2])
            settings.setdefault(found[1], {}).update((letter, float(value)) for letter, value in words)
    try:
        corners = settings["M205"]
        limits = MotionLimits(
            speeds_mm_s=tuple(settings["M203"][axis] for axis in "XYZ"),
            accelerations_mm_s2=tuple(settings["M201"][axis] for axis in "XYZ"),
            junction_deviation_mm=corners.get("J"),
            jerk_mm_s=min((corners[axis] for axis in "XYZ" if axis in corners), default=0),
            most_acceleration_mm_s2=settings["M204"]["T"],
        )
    except KeyError:
        limits = None
    if limits is None or not min(*limits.speeds_mm_s, limits.least_acceleration_mm_s2):
        raise MachineError("Marlin does not list its speeds and accelerations. Check what M503 prints.")
    return limits
