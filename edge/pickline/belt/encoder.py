"""The belt's position from an encoder, checked against the picture."""

import math
from dataclasses import dataclass, replace

from pickline.belt.encoder_buffer import Count, EncoderBuffer
from pickline.belt.motion import Thumbnail
from pickline.belt.position import STEADY_MM, Counting, Position
from pickline.belt.visual_odometer import Evidence, VisibleBoxes, VisualOdometer, unexplained_mm
from pickline.belt.window import Window
from pickline.camera.frame import Frame

MOST_SLIP_MM, TIMING_S = 10.0, 0.03
"""By how much the two may differ: the first, and the belt's travel in the second."""
TRIAL_MM = 400.0
"""An encoder that disagreed must agree over this distance before it counts again."""
MOST_BRIDGED_MM = 100.0
"""The picture may carry the position this far while the encoder cannot."""
SILENT = "The encoder gives no count, so the belt's position is unknown."


@dataclass(frozen=True, slots=True)
class _Anchor:
    counting: Counting
    resets: int

    def travel_of(self, count: Count) -> float:
        return (count.counts - self.counting.at_zero) * self.counting.mm_per_count


class EncoderOdometer:
    """While the encoder is silent or wrong, the picture carries the travel, for counting pieces but not for picks."""

    def __init__(self, window: Window, encoder_buffer: EncoderBuffer) -> None:
        self._visual, self._encoder_buffer, self._length_mm = (
            VisualOdometer(window, 0.0),
            encoder_buffer,
            window.length_mm,
        )
        self._anchor: _Anchor | None = None
        self._count: Count | None = None
        self._disagreement: str | None = None
        self._slip_mm = self._bridged_mm = self._trial_seen_mm = self._trial_counted_mm = 0.0
        self._scale = window.tolerance_scale
        self.position: Position | None = None
        self.sees_belt = False

    @property
    def thumbnail(self) -> Thumbnail | None:
        return self._visual.thumbnail

    def due(self, time_s: float, frame_s: float) -> bool:
        return not self.position or self.position.outdated(time_s, frame_s, self._length_mm, self.position.speed_mm_s)

    def present(self, now_s: float) -> Position | None:
        """From the latest count, which is newer than any frame, and needs none."""
        position, anchor, count = self.position, self._anchor, self._encoder_buffer.at(now_s)
        if not position or not anchor or not position.counting:
            return position
        if not count or count.resets != anchor.resets:
            return replace(position, doubt=SILENT)
        return self._position(now_s, anchor.travel_of(count), count.speed_mm_s, position.losses, anchor.counting)

    def read(self, frame: Frame, visible: VisibleBoxes | None = None, after_freeze: bool = False) -> Position:
        before = self.position or Position(frame.time_s, 0, 0)
        elapsed_s, earlier, count = frame.time_s - before.time_s, self._count, self._encoder_buffer.at(frame.time_s)
        self._count, visual_mm, counted_mm = count, self._visual.travel_mm, None
        if count and earlier and count.resets == earlier.resets:
            counted_mm = (count.counts - earlier.counts) * self._encoder_buffer.mm_per_count
            # The gauge never looks against the direction that it expects, so it would not see a wrong sign.
            if not self._disagreement and (counted_mm >= 0 or not self.sees_belt):
                self._visual.speed_mm_s = max(counted_mm, 0) / elapsed_s
        comparable = not after_freeze and (self.sees_belt or (counted_mm or 0) >= 0)
        self.sees_belt = self._visual.update(frame, visible) is not Evidence.NONE
        seen_mm = self._visual.travel_mm - visual_mm
        if counted_mm is not None and self.sees_belt and comparable:
            self._compare(seen_mm, counted_mm, elapsed_s)
        guessed_mm = 0 if self.sees_belt else abs(before.speed_mm_s) * elapsed_s
        self._bridged_mm += math.inf if after_freeze else max(abs(seen_mm), guessed_mm)
        pictured = Position(frame.time_s, before.travel_mm + seen_mm, self._visual.speed_mm_s, before.losses)
        if count and not self._disagreement:
            position = self._follow(count, pictured, unbroken=counted_mm is not None and before.counting is not None)
            foretold = abs(position.travel_mm - before.travel_at(frame.time_s)) < STEADY_MM * self._scale
            self.position = replace(position, steady=foretold and position.speed_mm_s > 0)
        else:
            self.position = replace(pictured, doubt=self._disagreement if count else SILENT)
        return self.position

    def _follow(self, count: Count, pictured: Position, unbroken: bool) -> Position:
        anchor, losses, encoder_buffer = self._anchor, pictured.losses, self._encoder_buffer
        same = anchor and anchor.resets == count.resets
        if not (
            anchor
            and same
            and (unbroken or abs(anchor.travel_of(count) - pictured.travel_mm) <= MOST_SLIP_MM * self._scale)
        ):
            lost = self._bridged_mm > MOST_BRIDGED_MM * self._scale
            travel_mm, losses = (0, losses + 1) if lost else (pictured.travel_mm, losses)
            counting = Counting(
                count.counts - travel_mm / encoder_buffer.mm_per_count, encoder_buffer.mm_per_count, encoder_buffer.bits
            )
            anchor = self._anchor = _Anchor(counting, count.resets)
        self._bridged_mm = 0
        return self._position(pictured.time_s, anchor.travel_of(count), count.speed_mm_s, losses, anchor.counting)

    def _position(self, time_s: float, travel_mm: float, speed: float, losses: int, counting: Counting) -> Position:
        doubt = "The belt runs backwards, by the encoder." if speed < 0 else None
        return Position(time_s, travel_mm, speed, losses, doubt, counting=counting, independent=True)

    def _compare(self, seen_mm: float, counted_mm: float, elapsed_s: float) -> None:
        allowed_mm = MOST_SLIP_MM * self._scale + TIMING_S * min(abs(seen_mm), abs(counted_mm)) / elapsed_s
        if self._disagreement:
            self._trial_seen_mm += seen_mm
            self._trial_counted_mm += counted_mm
            seen_mm, counted_mm = self._trial_seen_mm, self._trial_counted_mm
            if max(abs(seen_mm), abs(counted_mm)) >= TRIAL_MM * self._scale:
                agreed = abs(unexplained_mm(seen_mm - counted_mm, counted_mm)) < allowed_mm / 4
                self._disagreement = None if agreed else _disagreement(seen_mm, counted_mm)
                self._trial_seen_mm = self._trial_counted_mm = 0
            return
        self._slip_mm = unexplained_mm(self._slip_mm + seen_mm - counted_mm, counted_mm)
        if abs(self._slip_mm) > allowed_mm:
            # What was counted since the slip began is wrong, and nothing says when that was.
            self._disagreement, self._slip_mm, self._anchor = _disagreement(seen_mm, counted_mm), 0, None
            self._bridged_mm = math.inf


def _disagreement(seen_mm: float, counted_mm: float) -> str:
    return (
        f"The encoder disagrees with the picture: it counted {counted_mm:.0f} mm where the belt moved {seen_mm:.0f}. "
        "Check its wheel and cable, and the size and sign of encoder.mm_per_count."
    )
