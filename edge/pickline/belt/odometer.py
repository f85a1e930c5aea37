"""The belt's position from a set speed, or from the picture alone."""

from dataclasses import replace

from pickline.belt.motion import Thumbnail
from pickline.belt.position import STEADY_MM, Position
from pickline.belt.visual_odometer import SPEED_SPAN_S, Evidence, VisibleBoxes, VisualOdometer, unexplained_mm
from pickline.belt.window import Window
from pickline.camera.frame import Frame

FASTEST_MM_S = 5000
STALE_S = 1.0
HARDEST_MM_S2 = 4000.0
MOST_AFTER_FREEZE_MM = 20.0
"""A belt that really stood still has gone no further by the next frame."""
MOST_SLIP_MM = 8.0
TRIM_OVER_MM, TRIM_PAST, MOST_TRIM = 250.0, 0.004, 0.06
"""A set speed that the belt's grain shows to be a little off, over this distance, is trimmed to it."""
LONGEST_GAP_S = 0.5
"""Without frames. Over a longer gap, or one of half the window, only the pictures can carry the position."""


class Odometer:
    """Follows a set speed while the picture agrees with it, and the picture otherwise."""

    def __init__(self, window: Window, set_mm_s: float | None, most_blind_mm: float, delay_s: float = 0) -> None:
        self._visual, self._delay_s = VisualOdometer(window, set_mm_s), delay_s
        self._set_mm_s, self._most_blind_mm = set_mm_s, most_blind_mm
        self._trimmed_mm_s, self._length_mm = set_mm_s or 0.0, window.length_mm
        self._on_grain_mm = self._on_grain_s = 0.0
        self._agreed, self._lost = set_mm_s is not None, set_mm_s is None
        self._slip_mm = self._blind_mm = self._unsettled_s = 0.0
        self._missed_pieces = False
        self._running_mm_s = set_mm_s or 0.0
        self._scale = window.tolerance_scale
        self.position: Position | None = None
        self.sees_belt = False

    @property
    def thumbnail(self) -> Thumbnail | None:
        return self._visual.thumbnail

    def due(self, time_s: float, frame_s: float) -> bool:
        """Whether the next frame, `frame_s` on, would come too late for the next reading."""
        # Readings at an even pace can miss evenly spaced pieces every time, as a stroboscope does.
        if self.position is None or self._missed_pieces:
            return True
        # Until it is first measured, the belt may run at any speed.
        speed_mm_s = self.position.speed_mm_s if self._visual.has_speed else FASTEST_MM_S * self._scale
        return self.position.outdated(time_s, frame_s, self._length_mm, speed_mm_s)

    def present(self, now_s: float) -> Position | None:
        if self.position and now_s - self.position.time_s > STALE_S + self._delay_s:
            return replace(self.position, doubt="No pictures arrive, so the belt's position is unknown.")
        return self.position

    def read(self, frame: Frame, visible: VisibleBoxes | None = None, after_freeze: bool = False) -> Position:
        """A `after_freeze` picture stood still for a while, in which the belt may have gone anywhere."""
        before = self.position or Position(frame.time_s, 0, 0)
        elapsed_s, visual_mm = frame.time_s - before.time_s, self._visual.travel_mm
        if self._set_mm_s and self._agreed:
            self._visual.speed_mm_s = self._trimmed_mm_s
        evidence = self._visual.update(frame, visible)
        self.sees_belt = evidence is not Evidence.NONE
        self._missed_pieces = not self.sees_belt and visible is not None
        seen_mm = self._visual.travel_mm - visual_mm
        was_agreed = self._agreed
        moved_mm, speed = self._reconcile(seen_mm, elapsed_s)
        self._trim(seen_mm, elapsed_s, evidence)
        position = Position(frame.time_s, before.travel_mm + moved_mm, speed, before.losses)
        jumped = (
            after_freeze
            and not self._lost
            and (not self.sees_belt or abs(seen_mm) > MOST_AFTER_FREEZE_MM * self._scale)
        )
        if self._loses_track(evidence, elapsed_s) or jumped:
            position = replace(position, travel_mm=0, losses=before.losses + 1)
        # The speed is measured over a while, so whatever upset this reading is in the next ones too.
        jerk_mm_s = abs(speed - before.speed_mm_s) - HARDEST_MM_S2 * self._scale * (elapsed_s + SPEED_SPAN_S / 5)
        if after_freeze or position.losses != before.losses or (jerk_mm_s > 0 and before.speed_mm_s):
            self._unsettled_s = frame.time_s + 1.4 * SPEED_SPAN_S
        steady = self.sees_belt and speed > 0 and abs(seen_mm - before.speed_mm_s * elapsed_s) < STEADY_MM * self._scale
        self._running_mm_s = max(abs(speed), self._running_mm_s if evidence is Evidence.NONE or not speed else 0)
        independent = evidence is Evidence.GRAIN or (was_agreed and self._agreed)
        self.position = replace(position, doubt=self._doubt(frame.time_s), steady=steady, independent=independent)
        return self.position

    def _reconcile(self, seen_mm: float, elapsed_s: float) -> tuple[float, float]:
        """The travel and the speed to go by."""
        if self._set_mm_s is None:
            return seen_mm, self._visual.speed_mm_s
        if not self._agreed:
            self._agreed = not unexplained_mm(self._visual.speed_mm_s - self._trimmed_mm_s, self._trimmed_mm_s)
            return seen_mm, self._visual.speed_mm_s
        set_mm = self._trimmed_mm_s * elapsed_s
        self._slip_mm = unexplained_mm(self._slip_mm + seen_mm - set_mm, set_mm)
        if abs(self._slip_mm) <= MOST_SLIP_MM * self._scale:
            return set_mm, self._trimmed_mm_s
        slip_mm, self._slip_mm, self._agreed = self._slip_mm, 0, False
        return set_mm + slip_mm, self._visual.speed_mm_s

    def _trim(self, seen_mm: float, elapsed_s: float, evidence: Evidence) -> None:
        if (
            not self._set_mm_s
            or evidence is not Evidence.GRAIN
            or abs(self._visual.speed_mm_s / self._set_mm_s - 1) > MOST_TRIM
        ):
            self._on_grain_mm = self._on_grain_s = 0
            return
        self._on_grain_mm, self._on_grain_s = self._on_grain_mm + seen_mm, self._on_grain_s + elapsed_s
        if self._on_grain_mm >= TRIM_OVER_MM * self._scale:
            speed_mm_s, self._on_grain_mm, self._on_grain_s = self._on_grain_mm / self._on_grain_s, 0, 0
            self._trimmed_mm_s = speed_mm_s if abs(speed_mm_s / self._set_mm_s - 1) > TRIM_PAST else self._set_mm_s

    def _loses_track(self, evidence: Evidence, elapsed_s: float) -> bool:
        was_lost = self._lost
        if evidence is Evidence.NONE:
            # A belt last seen at rest may have started unseen, so it is counted at its running speed.
            self._blind_mm += self._running_mm_s * elapsed_s
            gap = elapsed_s > LONGEST_GAP_S or self._running_mm_s * elapsed_s > self._length_mm / 2
            self._lost = was_lost or gap or self._blind_mm > self._most_blind_mm
            return self._lost and not was_lost
        self._blind_mm, self._lost = 0, False
        return evidence is Evidence.BROKEN and not was_lost

    def _doubt(self, time_s: float) -> str | None:
        if self._lost:
            return "The picture does not show how the belt moves. If it is not empty, check the lens and the light."
        if self._visual.speed_mm_s < 0:
            return "The belt runs backwards in the picture. In belt.corners_px, the two upstream corners come first."
        if self._set_mm_s and not self._agreed:
            if not self._visual.speed_mm_s:
                return "The belt stands still."
            return (
                f"The picture shows {self._visual.speed_mm_s:.0f} mm/s, but belt.speed_mm_s is {self._set_mm_s:g}. "
                "Check it and belt.length_mm."
            )
        return "The belt jerks in the picture. Check the camera's link." if time_s < self._unsettled_s else None
