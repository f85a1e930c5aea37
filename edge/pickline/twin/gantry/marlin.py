"""Marlin 2 as its documentation and its source describe it, with junction deviation and M42."""

import functools
import operator
import re

from pickline.twin.gantry.axes import STEP_S, Axes, AxisSettings
from pickline.twin.gantry.controller import SimulatedController, Work, words_in

GRIP_PIN = 11
FIRST_MOVE_DELAY_S = 0.1
BUSY_EVERY_S = 2.0
WITHOUT_EFFECT = {"G21", "G90", "M84", "M205", "M220"}


class SimulatedMarlin(SimulatedController):
    """A Marlin board. It checks each line's number and checksum, and asks again for a line that is wrong."""

    def __init__(self, settings: AxisSettings) -> None:
        super().__init__(Axes(settings, replans_under_way=False))
        self.damage_every = 0
        """If set, every so-manieth numbered line arrives with a wrong character."""
        self.halted = False
        self._numbered_lines = 0
        self._last_number = 0
        self._delay_steps = 0

    def kill(self) -> None:
        self.abandon_all()
        self.halted = True
        self.say("Error:Printer halted. kill() called!")

    def may_move(self) -> bool:
        """From rest it waits a moment for a third move."""
        self._delay_steps = 0 if self.axes.queued >= 3 else max(self._delay_steps - 1, 0)
        return not self._delay_steps

    def execute(self, line: str) -> Work:
        if self.halted or not line.strip():
            return
        command = self._checked(line)
        if command is not None:
            for step, _ in enumerate(self._gcode(command), 1):
                if step % round(BUSY_EVERY_S / STEP_S) == 0:
                    self.say("echo:busy: processing")
                yield
        self.say("ok")

    def _checked(self, line: str) -> str | None:
        """The command in the line, or None after asking for it again."""
        if not line.startswith("N"):
            return line
        self._numbered_lines += 1
        if self.damage_every and self._numbered_lines % self.damage_every == 0:
            line = line.replace(" ", "#", 1)
        text, star, checksum = line.rpartition("*")
        parts = re.fullmatch(r"N(\d+)(.*)", text)
        if not (star and parts):
            fault = "No Checksum with line number"
        elif int(parts[1]) != self._last_number + 1:
            fault = "Line Number is not Last Line Number+1"
        elif checksum != str(functools.reduce(operator.xor, text.encode())):
            fault = "checksum mismatch"
        else:
            self._last_number += 1
            return parts[2].strip()
        self.say(f"Error:{fault}, Last Line: {self._last_number}", f"Resend: {self._last_number + 1}")
        return None

    def _gcode(self, command: str) -> Work:
        code, _, rest = command.partition(" ")
        values = dict(words_in(rest) or ())
        if code in ("G0", "G1"):
            yield from self._move(values)
        elif code == "G28":
            yield from self.go_home()
        elif code == "M400":
            yield from self.finish_moves()
        elif code == "M410":
            self.axes.stop()
        elif code == "M42" and values.get("P") == GRIP_PIN:
            self.switch_gripper(bool(values.get("S")))
        elif code == "M42":
            self.say("Error:Protected Pin")
        elif code == "M110":
            self._last_number = round(values.get("N", 0))
        elif code == "M503":
            self._report_settings()
        elif code not in WITHOUT_EFFECT:
            self.say(f'echo:Unknown command: "{command}"')

    def _move(self, values: dict[str, float]) -> Work:
        if not self.homed:
            self.say("echo:Home XYZ First")
            return
        self.feed_mm_s = values.get("F", self.feed_mm_s * 60) / 60
        # Its software endstops cut a move short, and say nothing.
        limits = zip(self.target_of(values), self.axes.settings.travel_mm, strict=True)
        target = tuple(min(max(value, least), most) for value, (least, most) in limits)
        if not self.axes.queued:
            self._delay_steps = round(FIRST_MOVE_DELAY_S / STEP_S)
        yield from self.queue_move(target)

    def _report_settings(self) -> None:
        settings = self.axes.settings
        self.say(
            "echo:; Max feedrates (units/s):",
            "echo:  M203 X{:.2f} Y{:.2f} Z{:.2f} E25.00".format(*settings.speeds_mm_s),
            "echo:  M201 X{:.2f} Y{:.2f} Z{:.2f} E10000.00".format(*settings.accelerations_mm_s2),
            f"echo:  M204 P3000.00 R3000.00 T{2 * max(settings.accelerations_mm_s2):.2f}",
            f"echo:  M205 B20000.00 S0.00 T0.00 J{settings.junction_deviation_mm:.2f}",
        )
