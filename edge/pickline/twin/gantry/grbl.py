"""GRBL 1.1 as its documentation describes it, with homing and soft limits on."""

from pickline.twin.gantry.axes import Axes, AxisSettings
from pickline.twin.gantry.controller import SimulatedController, Work, words_in

LONGEST_LINE = 79
G_CODES = {0, 1, 4, 21, 54, 90, 94}


class SimulatedGrbl(SimulatedController):
    """A GRBL board. It starts locked, and after a hard or a soft limit it takes nothing but a reset."""

    def __init__(self, settings: AxisSettings) -> None:
        super().__init__(Axes(settings, replans_under_way=True))
        self.door_open = False
        self._holding = False
        self._homing = False
        self._needs_reset = False

    def raise_alarm(self, code: int) -> None:
        self.abandon_all()
        self.homed = False
        self._needs_reset = code in (1, 2)
        self.say(f"ALARM:{code}")
        if self._needs_reset:
            self.say("[MSG:Reset to continue]")

    def may_move(self) -> bool:
        return not (self._holding or self.door_open)

    def acts_at_once(self, byte: int) -> bool:
        if byte == 0x18:
            self._reset()
        elif byte == ord("?") and not (self._homing or self._needs_reset):
            self.say("<{}|MPos:{:.3f},{:.3f},{:.3f}|FS:0,0>".format(self._state(), *self.axes.place))
        elif byte in b"!~" and self.homed:
            self._holding = byte == ord("!")
        elif byte == 0xA0 and self.homed:
            self.switch_gripper(not self.gripping)
        return byte in b"\x18?!~" or byte >= 0x80

    def execute(self, line: str) -> Work:
        while self._needs_reset or self.door_open:
            yield
        if len(line) > LONGEST_LINE:
            self.say("error:11")
        elif line.startswith("$"):
            yield from self._system_command(line)
        elif line and not self.homed:
            self.say("error:9")
        elif (words := words_in(line)) is None:
            self.say("error:1")
        else:
            yield from self._gcode(words)

    def _state(self) -> str:
        if self.door_open:
            return "Door:1"
        if not self.homed:
            return "Alarm"
        if self._holding:
            return "Hold:0"
        return "Run" if self.axes.queued else "Idle"

    def _reset(self) -> None:
        if self.axes.queued and self.may_move():
            self.raise_alarm(3)
        self.abandon_all()
        self.feed_mm_s = 0
        self._holding = False
        self._homing = False
        self._needs_reset = False
        self.say("", "Grbl 1.1h ['$' for help]")
        if not self.homed:
            self.say("[MSG:'$H'|'$X' to unlock]")

    def _system_command(self, line: str) -> Work:
        if self.axes.queued:
            self.say("error:8")
        elif line == "$H":
            self._homing = True
            yield from self.go_home()
            self._homing = False
            self.say("ok")
        elif line == "$$":
            settings = self.axes.settings
            self.say(f"$11={settings.junction_deviation_mm:.3f}", "$20=1", "$21=1", "$22=1")
            self.say(*(f"${110 + axis}={speed * 60:.3f}" for axis, speed in enumerate(settings.speeds_mm_s)))
            self.say(*(f"${120 + axis}={each:.3f}" for axis, each in enumerate(settings.accelerations_mm_s2)))
            self.say("ok")
        else:
            self.say("error:3")

    def _gcode(self, words: list[tuple[str, float]]) -> Work:
        codes = {number for letter, number in words if letter == "G"}
        values = dict(words)
        moves = bool(values.keys() & set("XYZ"))
        self.feed_mm_s = values.get("F", self.feed_mm_s * 60) / 60
        if codes - G_CODES or values.keys() - set("GMXYZFP") or values.get("M", 8) not in (8, 9):
            self.say("error:20")
            return
        if moves and not self.feed_mm_s:
            self.say("error:22")
            return
        if "M" in values or 4 in codes:
            yield from self.finish_moves(values.get("P", 0))
        if "M" in values:
            self.switch_gripper(values["M"] == 8)
        if moves and not self.axes.settings.holds(self.target_of(values)):
            self.raise_alarm(2)
            return
        if moves:
            yield from self.queue_move(self.target_of(values))
        self.say("ok")
