"""What GRBL and Marlin have in common, as the twin simulates them. Time is the caller's to give."""

import re
from collections import deque
from collections.abc import Iterator

from pickline.twin.gantry.axes import PLANNER_BLOCKS, STEP_S, Axes, Place

RECEIVE_BUFFER = 127
BYTE_S = 10 / 115200
HOMING_S = 0.2

Work = Iterator[None]
"""The carrying out of a line, which yields for as long as it must wait."""
GripperPath = list[tuple[float, Place]]
"""The times and places of the gripper, from when it was switched on until it was switched off."""


def words_in(line: str) -> list[tuple[str, float]] | None:
    """None if the line is no G-code."""
    word = r"([A-Z])([-+]?(?:\d+\.?\d*|\.\d+))"
    packed = line.replace(" ", "").upper()
    if not re.fullmatch(f"(?:{word})*", packed):
        return None
    return [(letter, float(number)) for letter, number in re.findall(word, packed)]


class SimulatedController:
    """A board with a receive buffer, a planner, and one output for a gripper."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self.now_s: float | None = None
        self.said = bytearray()
        """What it has sent, for the caller to take away."""
        self.overruns = 0
        """Bytes that were lost because the host did not wait for room."""
        self.paths: deque[GripperPath] = deque()
        self.homed = False
        self.feed_mm_s = 0.0
        self._path: GripperPath | None = None
        self._partial = bytearray()
        self._lines: deque[tuple[float, str]] = deque()
        """Each with the time at which its last byte has come."""
        self._work: Work | None = None

    @property
    def gripping(self) -> bool:
        return self._path is not None

    @property
    def owes_an_answer(self) -> bool:
        return bool(self._lines or self._work)

    def advance(self, now_s: float) -> None:
        if self.now_s is None or not (self.owes_an_answer or self.axes.queued or self.gripping):
            self.now_s = now_s
        while self.now_s + STEP_S <= now_s:
            self.now_s += STEP_S
            self._work_on_lines(self.now_s)
            if self.may_move():
                self.axes.step()
            if self._path is not None:
                self._path.append((self.now_s, self.axes.place))

    def receive(self, data: bytes, now_s: float) -> None:
        self.advance(now_s)
        for byte in data:
            if self.acts_at_once(byte):
                continue
            if len(self._partial) + sum(len(line) + 1 for _, line in self._lines) >= RECEIVE_BUFFER:
                self.overruns += 1
            elif byte in b"\r\n":
                began_s = max(now_s, self._lines[-1][0]) if self._lines else now_s
                self._lines.append((began_s + len(self._partial) * BYTE_S, self._partial.decode("ascii", "replace")))
                self._partial.clear()
            else:
                self._partial.append(byte)

    def say(self, *lines: str) -> None:
        self.said += "".join(f"{line}\r\n" for line in lines).encode()

    def switch_gripper(self, on: bool) -> None:
        if on and self._path is None:
            self._path = []
        elif not on and self._path is not None:
            self.paths.append(self._path)
            self._path = None

    def abandon_all(self) -> None:
        """The moves, the unread lines and the gripper."""
        self.axes.stop()
        self._lines.clear()
        self._partial.clear()
        self._work = None
        self.switch_gripper(False)

    def target_of(self, words: dict[str, float]) -> Place:
        return tuple(words.get(axis, now) for axis, now in zip("XYZ", self.axes.target, strict=True))

    def queue_move(self, target: Place) -> Work:
        while self.axes.queued >= PLANNER_BLOCKS:
            yield
        self.axes.add(target, self.feed_mm_s)

    def finish_moves(self, pause_s: float = 0) -> Work:
        while self.axes.queued:
            yield
        for _ in range(round(pause_s / STEP_S)):
            yield

    def go_home(self) -> Work:
        yield from self.finish_moves(HOMING_S)
        self.axes.place = tuple(most for _, most in self.axes.settings.travel_mm)
        self.homed = True

    def acts_at_once(self, byte: int) -> bool:
        """Whether the byte is a command of its own, which it then carries out."""
        return False

    def may_move(self) -> bool:
        return True

    def execute(self, line: str) -> Work:
        raise NotImplementedError

    def _work_on_lines(self, now_s: float) -> None:
        if self._work is None and self._lines and self._lines[0][0] <= now_s:
            self._work = self.execute(self._lines.popleft()[1])
        if self._work is not None:
            try:
                next(self._work)
            except StopIteration:
                self._work = None
