"""The belt's position from a set speed, or from the picture alone."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

from pickline.belt.parallax import USUAL_PARALLAX, most_parallax
from pickline.belt.pattern_check import PatternCheck
from pickline.belt.position import HARDEST_MM_S2, OUTLIER_MM, STEADY_MM, Position
from pickline.belt.set_speed import SetSpeed
from pickline.belt.standstill import VisibleBoxes
from pickline.belt.visual_odometer import SPEED_SPAN_S, Evidence, VisualOdometer
from pickline.belt.window import Window
from pickline.camera.frame import Frame

FASTEST_MM_S = 5000
STALE_S = 1.0
MOST_AFTER_FREEZE_MM = 20.0
"""A belt that really stood still has gone no further by the next frame."""
LONGEST_GAP_S = 0.5
"""Without frames. Over a longer gap, or one of half the window, only the pictures can carry the position."""
LONGEST_GUESS_S, LONGEST_GUESS_MM = 0.2, 10.0
"""Past both of these, a belt that nothing vouches for may have stopped unseen."""
IN_SIGHT_S = 0.5
"""For so long after the belt comes back into sight, a wrong speed also speaks against the travel before."""
SETTLING_S = 1.4 * SPEED_SPAN_S
"""The speed is measured over a while, so whatever upset one reading is in the next ones too."""
SURELY_BACKWARDS, SURELY_BACKWARDS_S = 0.6, 0.5
"""Of the window, and for this long. A shadow, or a piece that is tossed on, goes upstream for less."""

UNSEEN = (
    "The picture does not show how the belt moves. If it is not empty, check the lens and the light. "
    "A smooth belt needs belt.speed_mm_s, an encoder or painted spots."
)
BACKWARDS = "The belt runs backwards in the picture. In belt.corners_px, the two upstream corners come first."
JERKS = "The belt jerks in the picture. Check the camera's link."
STILL = "The belt stands still."
DRIVE_OFF = "The drive's run signal says that the belt is stopped. If it runs, check belt.run_signal."
NO_PICTURES = "No pictures arrive, so the belt's position is unknown."


class Basis(Enum):
    """What the odometer goes by."""

    SET_SPEED = auto()
    """The picture bears the set speed out, or has shown nothing for no more than `max_blind_mm`."""
    PICTURE = auto()
    """There is no set speed, or the picture or the run signal contradicts it."""
    NOTHING = auto()
    """The position is lost. The travel is a guess, which serves only to time the looks."""


class DriveState(Enum):
    """What the drive's run signal says."""

    NOT_WIRED = auto()
    RUNNING = auto()
    STOPPED = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class _Step:
    """What the picture showed from one reading to the next."""

    seen_mm: float
    elapsed_s: float
    evidence: Evidence
    parallax: float


@dataclass(slots=True)
class _Reversal:
    """How far, and for how long, the picture has been going upstream."""

    length_mm: float = 0
    off_grain_mm: float = 0
    seconds: float = 0

    def is_sure(self, window_mm: float) -> bool:
        return self.length_mm > SURELY_BACKWARDS * window_mm and self.seconds > SURELY_BACKWARDS_S


class Odometer:
    """The belt's position without an encoder: by a set speed while the picture agrees with it, else by the picture."""

    def __init__(
        self,
        window: Window,
        set_mm_s: float | None,
        most_blind_mm: float,
        delay_s: float = 0,
        camera_height_mm: float | None = None,
    ) -> None:
        self.visual = VisualOdometer(window, set_mm_s)
        self._length_mm = window.length_mm
        self._scale = window.tolerance_scale
        self._most_blind_mm = most_blind_mm
        self._delay_s = delay_s
        self._camera_height_mm = camera_height_mm
        self._set_speed = SetSpeed(set_mm_s, self._scale) if set_mm_s else None
        self._basis = Basis.SET_SPEED if set_mm_s else Basis.NOTHING
        self._drive = DriveState.NOT_WIRED
        self._evidence = Evidence.NONE
        self._running_mm_s = set_mm_s or 0.0
        """A belt last seen at rest may have started unseen, so blind travel is counted at this speed."""
        self._blind_s = 0.0
        self._in_sight_s = math.inf
        self._reversal = _Reversal()
        self._unsteady_s = -math.inf
        self._settled_s = -math.inf
        self._upset = UNSEEN
        """Why there are no picks until `_settled_s`."""
        self._pattern_check = PatternCheck(self._scale)
        self._missed_pieces = False
        self._placed_by_guess = False
        """Whether pieces have been in view while the position was lost."""
        self._void = False
        self._awaits_confirmation = False
        self._for_picks: Position | None = None
        self.position: Position | None = None

    @property
    def sees_belt(self) -> bool:
        return self._evidence is not Evidence.NONE

    @property
    def _follows_pattern(self) -> bool:
        return self._basis is Basis.PICTURE and self.visual.follows_ribs

    def note_drive(self, drive: DriveState) -> None:
        """Takes the run signal. A drive that is switched off coasts, so only the picture can follow it."""
        self._drive = drive
        if drive is DriveState.STOPPED and self._basis is Basis.SET_SPEED:
            self._basis = Basis.PICTURE

    def start_again(self) -> None:
        """The next reading opens a new run."""
        self._void = True

    def due(self, time_s: float, frame_s: float) -> bool:
        """Whether the next frame, `frame_s` on, would come too late for the next reading."""
        if self.position is None or self._awaits_confirmation:
            return True
        # Readings at an even pace can miss evenly spaced pieces every time, as a stroboscope does.
        if self._missed_pieces or self.visual.needs_next_frame or (self._basis is Basis.PICTURE and not self.sees_belt):
            return True
        if self._set_speed and self._set_speed.in_question and self._basis is Basis.SET_SPEED:
            return True
        # While the speed changes, a longer wait could let one rib pass for the next.
        if self.visual.follows_ribs and self.position.speed_mm_s and time_s - self._unsteady_s < SETTLING_S:
            return True
        # Until it is first measured, the belt may run at any speed.
        speed_mm_s = self.position.speed_mm_s if self.visual.has_speed else FASTEST_MM_S * self._scale
        return self.position.outdated(time_s, frame_s, self._length_mm, speed_mm_s)

    def position_at(self, time_s: float) -> Position | None:
        """At a frame soon after the latest reading."""
        return self.position.carried_to(time_s) if self.position else None

    def present(self, now_s: float) -> Position | None:
        if self.position and now_s - self.position.time_s > STALE_S + self._delay_s:
            return replace(self.position, doubt=NO_PICTURES)
        if self.position and self._drive is DriveState.STOPPED:
            return replace(self.position, doubt=DRIVE_OFF)
        return self._for_picks

    def read(self, frame: Frame, visible: VisibleBoxes | None = None, after_freeze: bool = False) -> Position:
        """`after_freeze` says that the picture stood still for a while, in which the belt may have gone anywhere."""
        before = self.position or Position(frame.time_s, 0, 0)
        was_on_grain = self._evidence is Evidence.GRAIN
        was_blind = not self.sees_belt
        was_set = self._basis is Basis.SET_SPEED
        was_lost = self._basis is Basis.NOTHING
        step = self._measure(frame, visible, frame.time_s - before.time_s)
        lost = self._loses_position(step, after_freeze)
        moved_mm = self._go_on(step)
        lost = lost or self._void
        self._void = False
        is_set = self._basis is Basis.SET_SPEED
        speed_mm_s = self._set_speed.mm_s if self._set_speed and is_set else self.visual.speed_mm_s
        jumped = self._speed_jumped(before.speed_mm_s, speed_mm_s, step.elapsed_s)
        if jumped and was_blind and not (was_lost or lost):
            # A smooth belt that has just gone empty can seem to stand still, while its travel goes uncounted.
            self.start_again()
        found_by_pieces = was_lost and self._basis is Basis.PICTURE and step.evidence is not Evidence.GRAIN
        if lost or after_freeze or jumped or found_by_pieces:
            self._settled_s = frame.time_s + SETTLING_S
            surely = was_on_grain and step.evidence is Evidence.GRAIN and not after_freeze
            self._upset = JERKS if surely else UNSEEN
        stray_mm = step.seen_mm - before.speed_mm_s * step.elapsed_s
        as_foretold = abs(stray_mm) < STEADY_MM * self._scale
        travel_mm = 0 if lost else before.travel_mm + moved_mm
        if self._misreads_pattern(frame.time_s, travel_mm, stray_mm, may_skip=not (lost or before.steady)):
            self._void = True
            self._settled_s = frame.time_s + SETTLING_S
            self._upset = UNSEEN
        self.position = Position(
            time_s=frame.time_s,
            travel_mm=travel_mm,
            speed_mm_s=speed_mm_s,
            losses=before.losses + lost,
            doubt=self._doubt(frame.time_s),
            steady=self.sees_belt and speed_mm_s > 0 and as_foretold,
            independent=step.evidence is Evidence.GRAIN or (was_set and is_set),
        )
        if not as_foretold:
            self._unsteady_s = frame.time_s
        outlier = before.steady and not is_set and abs(stray_mm) > OUTLIER_MM * self._scale
        self._update_for_picks(self.position, outlier)
        return self.position

    def _update_for_picks(self, position: Position, outlier: bool) -> None:
        """One reading that strays from a steady belt moves no pick, unless the next frame bears it out."""
        earlier = self._for_picks
        self._awaits_confirmation = (
            outlier and not position.doubt and bool(earlier and earlier.losses == position.losses)
        )
        if self._awaits_confirmation:
            return
        if self._basis is Basis.SET_SPEED:
            self._for_picks = position
        else:
            self._for_picks = replace(position, speed_mm_s=self.visual.present_mm_s)

    def _measure(self, frame: Frame, visible: VisibleBoxes | None, elapsed_s: float) -> _Step:
        visual = self.visual
        if self._set_speed and self._basis is Basis.SET_SPEED:
            visual.speed_mm_s = self._set_speed.mm_s
        elif self._basis is Basis.NOTHING:
            # One reflection that went upstream is no reason to guess that the belt goes on running backwards.
            visual.speed_mm_s = max(visual.speed_mm_s, 0)
        travel_mm = visual.travel_mm
        self._evidence = visual.update(frame, visible)
        seen_mm = visual.travel_mm - travel_mm
        self._missed_pieces = not self.sees_belt and visible is not None
        self._blind_s = 0 if self.sees_belt else self._blind_s + elapsed_s
        self._in_sight_s = 0 if self._blind_s > LONGEST_GUESS_S else self._in_sight_s + elapsed_s
        if self.sees_belt:
            self._note_direction(seen_mm, elapsed_s)
            self._running_mm_s = abs(visual.speed_mm_s) or self._running_mm_s
        parallax = USUAL_PARALLAX
        if visible and self._camera_height_mm and self._evidence is not Evidence.GRAIN:
            parallax = most_parallax(visible.boxes_mm, self._length_mm, self._camera_height_mm)
        return _Step(seen_mm, elapsed_s, self._evidence, parallax)

    def _note_direction(self, seen_mm: float, elapsed_s: float) -> None:
        reversal = self._reversal
        if self.visual.speed_mm_s < 0:
            reversal.length_mm -= seen_mm
            reversal.off_grain_mm -= 0 if self._evidence is Evidence.GRAIN else seen_mm
            reversal.seconds += elapsed_s
        elif reversal.seconds:
            # What went upstream only briefly was not the belt, so the travel has gone wrong by that much.
            # On ribs it may be wrong by a whole rib more.
            misled = self._follows_pattern or reversal.off_grain_mm > LONGEST_GUESS_MM * self._scale
            if misled and not reversal.is_sure(self._length_mm):
                self.start_again()
            self._reversal = _Reversal()

    def _loses_position(self, step: _Step, after_freeze: bool) -> bool:
        """Moves to and from `Basis.NOTHING`, and says whether a new run must open."""
        was_lost = self._basis is Basis.NOTHING
        if after_freeze and not self._stood_still(step):
            self.visual.start_afresh(self._set_speed.mm_s if self._set_speed else None)
            self._evidence = Evidence.NONE
            self._lose_position()
            return not was_lost
        if was_lost:
            return self._recovers_from_a_guess()
        if not self.sees_belt and self._blind_for_too_long(step.elapsed_s):
            self._lose_position()
            return True
        return step.evidence is Evidence.BROKEN

    def _recovers_from_a_guess(self) -> bool:
        """Leaves `Basis.NOTHING` once the belt shows. True if a guess has placed pieces, which must not be picked."""
        if not self.sees_belt:
            self._placed_by_guess = self._placed_by_guess or self._missed_pieces
            return False
        self._basis = Basis.PICTURE
        placed_by_guess = self._placed_by_guess
        self._placed_by_guess = False
        return placed_by_guess

    def _lose_position(self) -> None:
        self._basis = Basis.NOTHING
        self._reversal = _Reversal()

    def _stood_still(self, step: _Step) -> bool:
        """Whether the first picture after a freeze shows that the belt was at rest meanwhile."""
        near = abs(step.seen_mm) <= MOST_AFTER_FREEZE_MM * self._scale
        return self.sees_belt and near and self.visual.goes_on_from_rest()

    def _blind_for_too_long(self, elapsed_s: float) -> bool:
        if elapsed_s > LONGEST_GAP_S or self._running_mm_s * elapsed_s > self._length_mm / 2:
            return True
        if self._set_speed and self._basis is Basis.SET_SPEED and self._drive is not DriveState.UNKNOWN:
            return self._set_speed.mm_s * self._blind_s > self._most_blind_mm
        blind_mm = self._running_mm_s * self._blind_s
        return self._blind_s > LONGEST_GUESS_S and blind_mm > LONGEST_GUESS_MM * self._scale

    def _go_on(self, step: _Step) -> float:
        """Moves between the set speed and the picture, and gives the travel since the reading before."""
        set_speed = self._set_speed
        if set_speed is None:
            return step.seen_mm
        moved_mm = step.seen_mm
        if self._basis is Basis.SET_SPEED:
            sure = step.evidence is Evidence.GRAIN or not self.visual.speed_mm_s
            slip_mm = set_speed.slip_mm(step.seen_mm, step.elapsed_s, step.parallax, sure)
            moved_mm = set_speed.mm_s * step.elapsed_s + slip_mm
            if slip_mm:
                self._basis = Basis.PICTURE
                # A belt that comes back into sight at another speed has changed it unseen.
                self._void = self._void or self._in_sight_s < IN_SIGHT_S
        elif self._bears_out(set_speed, step):
            self._basis = Basis.SET_SPEED
            set_speed.forget_slip()
        grain_mm_s = self.visual.speed_mm_s if step.evidence is Evidence.GRAIN else None
        set_speed.trim(step.seen_mm, step.elapsed_s, grain_mm_s)
        return moved_mm

    def _bears_out(self, set_speed: SetSpeed, step: _Step) -> bool:
        if not self.sees_belt or self._drive is DriveState.STOPPED:
            return False
        return set_speed.agrees_with(self.visual.speed_mm_s, step.parallax)

    def _misreads_pattern(self, time_s: float, travel_mm: float, stray_mm: float, may_skip: bool) -> bool:
        """`may_skip` is false for a steady belt's first stray reading, as the next one may undo it."""
        if self._pattern_check.wavers(stray_mm if self._follows_pattern else 0):
            return True
        trusted = self._for_picks
        if not (may_skip and self._follows_pattern and trusted) or trusted.doubt:
            return False
        return self._pattern_check.has_skipped(trusted, time_s, travel_mm)

    def _speed_jumped(self, before_mm_s: float, speed_mm_s: float, elapsed_s: float) -> bool:
        most_mm_s = HARDEST_MM_S2 * self._scale * (elapsed_s + SPEED_SPAN_S / 5)
        return before_mm_s != 0 and abs(speed_mm_s - before_mm_s) > most_mm_s

    def _doubt(self, time_s: float) -> str | None:
        speed_mm_s = self.visual.speed_mm_s
        if self._drive is DriveState.STOPPED:
            return DRIVE_OFF
        if self._basis is Basis.NOTHING:
            return UNSEEN
        if speed_mm_s < 0:
            return BACKWARDS if self._reversal.is_sure(self._length_mm) else UNSEEN
        if self._set_speed and self._basis is Basis.PICTURE:
            if not speed_mm_s:
                return STILL
            return (
                f"The picture shows {speed_mm_s:.0f} mm/s, but belt.speed_mm_s is {self._set_speed.configured_mm_s:g}. "
                "Check it and belt.length_mm."
            )
        return self._upset if time_s < self._settled_s else None
