"""The belt's position from an encoder, checked against the picture."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

from pickline.belt.encoder_buffer import Count, EncoderBuffer
from pickline.belt.encoder_check import MOST_SLIP_MM, EncoderCheck, Verdict
from pickline.belt.parallax import most_parallax
from pickline.belt.position import STEADY_MM, Counting, Position
from pickline.belt.standstill import VisibleBoxes
from pickline.belt.visual_odometer import Evidence, VisualOdometer
from pickline.belt.window import Window
from pickline.camera.frame import Frame

MOST_BRIDGED_MM = 100.0
"""The picture may carry the position this far while the encoder cannot."""
SILENT = "The encoder gives no count, so the belt's position is unknown."
REVERSING = "The belt runs backwards, by the encoder."


class EncoderState(Enum):
    """Whether the encoder gives the travel. While it does not, the picture does, for counting but not for picks."""

    COUNTING = auto()
    SILENT = auto()
    OVERRULED = auto()


@dataclass(frozen=True, slots=True)
class _Anchor:
    """Ties the count to the travel, until the counter is next reset."""

    counting: Counting
    resets: int

    def travel_of(self, count: Count) -> float:
        return (count.counts - self.counting.at_zero) * self.counting.mm_per_count


class EncoderOdometer:
    """The belt's position with an encoder."""

    def __init__(self, window: Window, encoder_buffer: EncoderBuffer, camera_height_mm: float | None = None) -> None:
        self.visual = VisualOdometer(window, 0.0)
        self._buffer = encoder_buffer
        self._check = EncoderCheck(window)
        self._length_mm = window.length_mm
        self._scale = window.tolerance_scale
        # Even a wide lens is about as far from the belt as its picture is long.
        self._camera_height_mm = camera_height_mm or window.length_mm
        self._state = EncoderState.SILENT
        self._evidence = Evidence.NONE
        self._anchor: _Anchor | None = None
        self._count: Count | None = None
        self._bridged_mm = 0.0
        self.position: Position | None = None

    @property
    def sees_belt(self) -> bool:
        return self._evidence is not Evidence.NONE

    def start_again(self) -> None:
        """The next reading with a count opens a new run."""
        self._anchor = None
        self._bridged_mm = math.inf

    def due(self, time_s: float, frame_s: float) -> bool:
        return not self.position or self.position.outdated(time_s, frame_s, self._length_mm, self.position.speed_mm_s)

    def position_at(self, time_s: float) -> Position | None:
        """At a frame soon after the latest reading: by the count at that time, if there is one."""
        position = self.present(time_s)
        return position.carried_to(time_s) if position else None

    def present(self, now_s: float) -> Position | None:
        """From the latest count, which is newer than any frame, and needs none."""
        position = self.position
        if not position or not self._anchor or self._state is not EncoderState.COUNTING:
            return position
        count = self._buffer.at(now_s)
        if not count or count.resets != self._anchor.resets:
            return replace(position, doubt=SILENT)
        return _counted_position(now_s, count, self._anchor, position.losses)

    def read(self, frame: Frame, visible: VisibleBoxes | None = None, after_freeze: bool = False) -> Position:
        before = self.position or Position(frame.time_s, 0, 0)
        elapsed_s = frame.time_s - before.time_s
        count = self._buffer.at(frame.time_s)
        counted_mm = self._counted_mm(count)
        unbroken = counted_mm is not None and self._state is EncoderState.COUNTING
        seen_mm = self._measure(frame, visible, None if after_freeze else counted_mm, elapsed_s)
        if after_freeze:
            self.visual.start_afresh(self.visual.speed_mm_s)
        guessed_mm = 0 if self.sees_belt else abs(before.speed_mm_s) * elapsed_s
        self._bridged_mm += math.inf if after_freeze else max(abs(seen_mm), guessed_mm)
        pictured = Position(frame.time_s, before.travel_mm + seen_mm, self.visual.speed_mm_s, before.losses)
        if count is None:
            self._state = EncoderState.SILENT
            self.position = replace(pictured, doubt=SILENT)
        elif self._check.verdict is Verdict.OVERRULED:
            self._state = EncoderState.OVERRULED
            # What was counted since the slip began is wrong, and nothing says when that was.
            self.start_again()
            self.position = replace(pictured, doubt=self._check.problem)
        else:
            self._state = EncoderState.COUNTING
            position = self._follow(count, pictured, unbroken)
            foretold = abs(position.travel_mm - before.travel_at(frame.time_s)) < STEADY_MM * self._scale
            self.position = replace(position, steady=foretold and position.speed_mm_s > 0)
        return self.position

    def _counted_mm(self, count: Count | None) -> float | None:
        """Since the reading before. None if either has no count, or the counter was reset between them."""
        earlier = self._count
        self._count = count
        if count and earlier and count.resets == earlier.resets:
            return (count.counts - earlier.counts) * self._buffer.mm_per_count
        return None

    def _measure(self, frame: Frame, visible: VisibleBoxes | None, counted_mm: float | None, elapsed_s: float) -> float:
        """The travel that the picture shows. It is also held against the count."""
        saw_belt = self.sees_belt
        # The picture is never searched against the expected direction, so expecting a wrong sign would hide it.
        if counted_mm is not None and self._check.verdict is Verdict.TRUSTED and (counted_mm >= 0 or not saw_belt):
            self.visual.speed_mm_s = max(counted_mm, 0) / elapsed_s
        travel_mm = self.visual.travel_mm
        self._evidence = self.visual.update(frame, visible)
        seen_mm = self.visual.travel_mm - travel_mm
        # A broken reading's travel holds a correction of those before it.
        measured = self._evidence in (Evidence.GRAIN, Evidence.PIECES)
        if counted_mm is None or not measured or (counted_mm < 0 and not saw_belt):
            return seen_mm
        self._check.note_surface(self.visual.follows_surface)
        if self._evidence is Evidence.GRAIN or self._check.trusts_surface:
            self._check.take_grain(seen_mm, counted_mm, elapsed_s)
        else:
            boxes = visible.boxes_mm if visible else ()
            parallax = most_parallax(boxes, self._length_mm, self._camera_height_mm)
            self._check.take_pieces(seen_mm, counted_mm, elapsed_s, parallax, len(boxes))
        return seen_mm

    def _follow(self, count: Count, pictured: Position, unbroken: bool) -> Position:
        anchor = self._anchor
        losses = pictured.losses
        if anchor is None or not self._holds(anchor, count, pictured, unbroken):
            lost = self._bridged_mm > MOST_BRIDGED_MM * self._scale
            losses += lost
            travel_mm = 0 if lost else pictured.travel_mm
            mm_per_count = self._buffer.mm_per_count
            counting = Counting(count.counts - travel_mm / mm_per_count, mm_per_count, self._buffer.bits)
            anchor = self._anchor = _Anchor(counting, count.resets)
        self._bridged_mm = 0
        return _counted_position(pictured.time_s, count, anchor, losses)

    def _holds(self, anchor: _Anchor, count: Count, pictured: Position, unbroken: bool) -> bool:
        """After a silence, the count must agree with where the picture has carried the travel."""
        if anchor.resets != count.resets:
            return False
        return unbroken or abs(anchor.travel_of(count) - pictured.travel_mm) <= MOST_SLIP_MM * self._scale


def _counted_position(time_s: float, count: Count, anchor: _Anchor, losses: int) -> Position:
    doubt = REVERSING if count.speed_mm_s < 0 else None
    travel_mm = anchor.travel_of(count)
    return Position(time_s, travel_mm, count.speed_mm_s, losses, doubt, counting=anchor.counting, independent=True)
