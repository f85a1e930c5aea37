"""Follows the belt from frame to frame, and chooses the frames that get a look. It has no I/O, thread or clock."""

import math
import secrets
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from pickline.arrays import Box
from pickline.belt.cadence import DROPPED, Cadence
from pickline.belt.camera_shift import CameraShiftMonitor, CameraState
from pickline.belt.deadline import Deadline
from pickline.belt.encoder import EncoderOdometer
from pickline.belt.encoder_buffer import EncoderBuffer
from pickline.belt.image_health import ImageHealth, PictureState
from pickline.belt.looks import LookSchedule, Stretch
from pickline.belt.odometer import DriveState, Odometer
from pickline.belt.position import READ_EVERY, Position
from pickline.belt.standstill import VisibleBoxes
from pickline.belt.thumbnail import Thumbnail
from pickline.belt.window import Window
from pickline.camera.frame import Frame, Picture
from pickline.config.schema import Config
from pickline.timing import StageTimer

CARRY_S = 0.05
"""A belt that brakes at 2 m/s² strays by 2.5 mm from its reading in this time."""
LEAVING = 0.9
"""Of the window. A piece whose tail is past this is no longer worth watching."""
MOVING_MM_S = 100.0
"""No real belt goes from this speed to rest between two frames."""
SPARED_GAP_S = 0.07
"""Two frames at 30 fps."""
DRIVE_STATES = {True: DriveState.RUNNING, False: DriveState.STOPPED, None: DriveState.UNKNOWN}


@dataclass(frozen=True, slots=True)
class LookRequest:
    """A frame that is to be looked at, and where the belt was when it was taken."""

    picture: Picture
    run_id: str
    time_s: float
    travel_mm: float
    since_last: Stretch
    step_mm: float
    """The most travel until the next look."""


@dataclass(frozen=True, slots=True)
class PiecesInView:
    """What the latest look showed, as far as it bears on reading the belt and on when to look next."""

    bear_out_odometer: bool
    """Whether pieces have moved as the odometer says, for long enough to look by distance alone."""
    run_id: str | None = None
    travel_mm: float = 0
    boxes: Sequence[Box] = ()
    """Of what was plainly seen and is no fixture, in the window's millimetres."""
    in_doubt: bool = False
    """Whether further looks could settle something."""
    speed_mm_s: float = 0
    """At which pieces were last seen to move."""


class FrameUse(Enum):
    """What a frame serves for."""

    NOTHING = auto()
    """It is blank or frozen, or it comes before the next reading is due."""
    RECOVERY = auto()
    """It is the first after a frozen or blank picture, in which the belt may have gone anywhere."""
    LOOK = auto()
    """A steady belt was read on the frame before, so that this look's picks need not wait for a reading."""
    READING = auto()
    """The belt is read, and a look may follow."""


class BeltFollower:
    """The belt's position under one camera, and the run to which it belongs."""

    def __init__(self, config: Config, window: Window, deadline: Deadline, timer: StageTimer) -> None:
        """`deadline` is that of the first picker."""
        self._window = window
        self._timer = timer
        self._latency_s = config.camera.latency_ms / 1000
        self._has_set_speed = config.belt.speed_mm_s is not None
        self._schedule = LookSchedule(window.length_mm, deadline)
        self._health = ImageHealth()
        self._cadence = Cadence()
        self._camera_shift = CameraShiftMonitor(window, config.state_dir)
        self.encoder_buffer: EncoderBuffer | None = None
        self._odometer: Odometer | EncoderOdometer
        if config.encoder:
            self.encoder_buffer = EncoderBuffer(config.encoder.mm_per_count, config.encoder.bits)
            self._odometer = EncoderOdometer(window, self.encoder_buffer, config.camera.height_mm)
        else:
            belt = config.belt
            self._odometer = Odometer(
                window, belt.speed_mm_s, belt.max_blind_mm, self._latency_s, config.camera.height_mm
            )
        self._recent: deque[Frame] = deque(maxlen=2)
        self._gaps_s: deque[float] = deque(maxlen=5)
        self._frame_s = 0.0
        self._time_doubt: str | None = None
        self._run_is_void = False
        self._earlier_runs_mm = 0.0
        self._looked_s = -math.inf
        self._looked_at: Thumbnail | None = None
        self.pieces = PiecesInView(bear_out_odometer=self._has_set_speed or bool(config.encoder))
        """The line replaces this after each look."""
        self.run_id = _new_run_id()
        self.frames = 0

    @property
    def position(self) -> Position | None:
        """At the latest reading."""
        return self._odometer.position

    @property
    def total_travel_mm(self) -> float:
        """Of all the runs so far."""
        return self._earlier_runs_mm + (self.position.travel_mm if self.position else 0)

    @property
    def problem(self) -> str | None:
        """What is wrong with the camera or its pictures."""
        frame_mm = self.position.speed_mm_s * self._frame_s if self.position else 0
        if frame_mm > self._window.length_mm / 2:
            return f"The belt moves {frame_mm:.0f} mm a frame, too far to see a piece twice. Raise the frame rate."
        return self._health.problem or self._camera_shift.doubt

    @property
    def longest_gap_s(self) -> float:
        """How far apart frames may be, where leaving some out saves decoding them. 0 asks for every one."""
        position = self.position
        if not position or not position.steady or position.doubt or self.problem or self._cadence.has_seen_repeats:
            return 0
        return SPARED_GAP_S if SPARED_GAP_S * position.speed_mm_s <= READ_EVERY * self._window.length_mm else 0

    def note_run_signal(self, running: bool | None) -> None:
        """Takes the drive's run signal, on a line that has one. None is unknown."""
        if isinstance(self._odometer, Odometer):
            self._odometer.note_drive(DRIVE_STATES[running])

    def present(self, now_s: float) -> Position | None:
        """The position to plan by."""
        position = self._odometer.present(now_s)
        if position and self._time_doubt:
            return replace(position, doubt=self._time_doubt)
        if position and self._health.problem and not position.counting:
            return replace(position, doubt="The camera shows nothing new, so the belt's position is unknown.")
        if position and self._camera_shift.doubt:
            return replace(position, doubt="The camera is out of place, so the pieces' places are unknown.")
        if position and self._run_is_void:
            return replace(position, doubt=position.doubt or "The belt's position is being measured afresh.")
        return position

    def see(self, frame: Frame, may_look: bool = True) -> LookRequest | None:
        """Takes the next frame. A look that is due while it may not be taken stays due."""
        self.frames += 1
        was_blind = self._health.problem is not None
        self._note_time_doubt(frame.doubt)
        frame = replace(frame, time_s=frame.time_s - self._latency_s)
        if self._needs_no_decoding(frame):
            self._remember(frame)
            return None
        exposed = self._screen(frame)
        if exposed is None:
            return None
        self._remember(exposed)
        use = self._use_of(exposed, was_blind)
        if use is FrameUse.NOTHING:
            return None
        if self._camera_is_back(exposed):
            # What it saw while it was out of place is not where it seemed to be.
            self._void_run()
            use = FrameUse.READING if use is FrameUse.LOOK else use
        position = self._locate(exposed, use)
        if position and may_look and self._look_due(position):
            return self._request(exposed, position)
        return None

    def last_looks(self) -> Iterator[LookRequest]:
        """At the end: the last frames, for what has only just come into view."""
        for frame in self._recent:
            position = self._odometer.position_at(frame.time_s)
            if position and frame.time_s > self._looked_s:
                yield self._request(frame, position)

    def _void_run(self) -> None:
        """The next frame that can be read opens a new run. Nothing is picked until then."""
        self._odometer.start_again()
        self._run_is_void = True

    def _note_time_doubt(self, doubt: str | None) -> None:
        if self._time_doubt and not doubt:
            # The pieces that were seen meanwhile were placed by times that may have been wrong.
            self._void_run()
        self._time_doubt = doubt

    def _needs_no_decoding(self, frame: Frame) -> bool:
        """Whether a frame that is still a JPEG can go by as one, since nothing is due."""
        known = self.position
        if frame.picture.decoded or not known or self._run_is_void:
            return False
        if self._cadence.has_seen_repeats or self._health.problem:
            return False
        if frame.picture is self._recent[-1].picture:
            # It is a repeat, which will only show as one if its original has been seen.
            self._health.watch(self._recent[-1])
            return False
        return not (self._schedule.due(known, frame.time_s, self._frame_s) or self._reading_due(known, frame.time_s))

    def _screen(self, frame: Frame) -> Frame | None:
        """The frame with the time at which its picture was taken, or None if it only repeats the one before."""
        health = self._health
        health.watch(frame)
        if health.state in (PictureState.ALIKE, PictureState.FROZEN) and self._encoder_is_at_rest(frame.time_s):
            health.explain(frame, PictureState.STILL)
        elif health.state is PictureState.ALIKE:
            health.explain(frame, self._reason_for_likeness(frame))
        if health.state is PictureState.NEW:
            return self._timed(frame)
        if health.state is PictureState.REPEATED:
            self._cadence.note_repeat(frame.time_s)
            return None
        if self._cadence.expects_repeat(frame.time_s):
            return None
        return replace(frame, time_s=self._cadence.time_of_still(frame.time_s))

    def _timed(self, frame: Frame) -> Frame:
        was_known = self._cadence.is_known
        time_s = self._cadence.time_of_new(frame.time_s)
        if self._cadence.is_known != was_known:
            # The pictures until now were up to a frame off their times, and so are the pieces' places.
            self._void_run()
        return frame if time_s == frame.time_s else replace(frame, time_s=time_s)

    def _encoder_is_at_rest(self, time_s: float) -> bool:
        count = self.encoder_buffer.at(time_s) if self.encoder_buffer else None
        return count is not None and not count.speed_mm_s

    def _reason_for_likeness(self, frame: Frame) -> PictureState:
        """A clean, empty belt looks the same in every frame. Only a picture of something that moves must change."""
        if self._cadence.expects_repeat(frame.time_s):
            return PictureState.REPEATED
        original = self._recent[-1]
        if self._sees_motion() and self.position and self.position.time_s < original.time_s:
            self._read_belt(original)
        if not self._sees_motion():
            return PictureState.STILL
        return PictureState.NEW if self._odometer.visual.has_moved_on(frame) else PictureState.REPEATED

    def _sees_motion(self) -> bool:
        moving_mm_s = MOVING_MM_S * self._window.tolerance_scale
        return self._odometer.sees_belt and abs(self._odometer.visual.speed_mm_s) > moving_mm_s

    def _remember(self, frame: Frame) -> None:
        if self._recent:
            self._gaps_s.append(frame.time_s - self._recent[-1].time_s)
            self._frame_s = statistics.median_high(self._gaps_s)
            # Where frames may be left out, the next gap may be the longer kind.
            if max(self._gaps_s) > DROPPED * self._frame_s:
                self._frame_s = max(self._frame_s, min(max(self._gaps_s), self.longest_gap_s))
        self._recent.append(frame)

    def _use_of(self, frame: Frame, was_blind: bool) -> FrameUse:
        # With no encoder to say otherwise, a frozen picture may be a stop, so it is read.
        if self._health.problem and self.encoder_buffer:
            return FrameUse.NOTHING
        if was_blind and not self._health.problem:
            return FrameUse.RECOVERY
        known = self.position
        if not known or self._run_is_void:
            return FrameUse.READING
        just_read = known.time_s == self._recent[0].time_s and frame.time_s - known.time_s < CARRY_S
        if known.steady and just_read and self._schedule.due(known, frame.time_s, self._frame_s):
            return FrameUse.LOOK
        return FrameUse.READING if self._reading_due(known, frame.time_s) else FrameUse.NOTHING

    def _camera_is_back(self, frame: Frame) -> bool:
        """Checks the camera's place, ahead of any look. True at the frame with which it has returned there."""
        if self._health.problem:
            return False
        was_moved = self._camera_shift.state is CameraState.MOVED
        self._camera_shift.watch(frame, belt_moves=self.position is not None and self.position.speed_mm_s > 0)
        return was_moved and self._camera_shift.state is CameraState.IN_PLACE

    def _locate(self, frame: Frame, use: FrameUse) -> Position | None:
        """The position at this frame, if the frame can serve for a look."""
        if use is FrameUse.LOOK:
            return self._odometer.position_at(frame.time_s)
        position = self._read_belt(frame, after_freeze=use is FrameUse.RECOVERY)
        return None if use is FrameUse.RECOVERY else position

    def _reading_due(self, known: Position, now_s: float) -> bool:
        frame_s = self._frame_s
        if self._schedule.due(known, now_s + frame_s, frame_s):
            return True
        if not self._odometer.due(now_s, frame_s):
            return False
        # If the next frame is read for a look anyway, a steady belt can wait for that.
        can_wait = known.steady and frame_s < CARRY_S and not self._odometer.due(now_s - frame_s, frame_s)
        return not (can_wait and self._schedule.due(known, now_s + 2 * frame_s, frame_s))

    def _read_belt(self, frame: Frame, after_freeze: bool = False) -> Position:
        known = self.position
        position = self._odometer.read(frame, self._visible_boxes(), after_freeze)
        self._run_is_void = False
        reliable = not after_freeze and self._is_reliable(position)
        self._schedule.note_reading(known, position, reliable, self._odometer.sees_belt)
        if known and position.losses != known.losses:
            self.run_id = _new_run_id()
            self._earlier_runs_mm += known.travel_mm
        self._timer("belt")
        return position

    def _visible_boxes(self) -> VisibleBoxes | None:
        """Where the pieces of the latest look were at the latest reading, if any was still in view."""
        if not self.position or self.pieces.run_id != self.run_id:
            return None
        moved_mm = self.position.travel_mm - self.pieces.travel_mm
        moved = [(tail + moved_mm, y0, front + moved_mm, y1) for tail, y0, front, y1 in self.pieces.boxes]
        boxes = [box for box in moved if box[0] < LEAVING * self._window.length_mm]
        return VisibleBoxes(boxes, self._recent[0].picture) if boxes else None

    def _is_reliable(self, position: Position) -> bool:
        """Whether the travel up to this reading is good enough to look by distance alone."""
        if not self.pieces.bear_out_odometer:
            return False
        if position.counting:
            return True
        if position.doubt:
            return False
        return self._has_set_speed or (self._odometer.sees_belt and position.speed_mm_s > 0)

    def _look_due(self, position: Position) -> bool:
        schedule = self._schedule
        sees_belt = self._odometer.sees_belt
        if schedule.due(position, position.time_s, self._frame_s):
            return True
        if self.pieces.in_doubt and schedule.can_spare_a_look(position):
            return True
        if not sees_belt and schedule.overdue(position):
            return True
        if not schedule.close_look_due(position, sees_belt, bool(self.pieces.boxes), self.pieces.speed_mm_s):
            return False
        thumbnail = self._odometer.visual.thumbnail
        return not (thumbnail and self._looked_at) or thumbnail.differs_from(self._looked_at)

    def _request(self, frame: Frame, position: Position) -> LookRequest:
        self._looked_s = frame.time_s
        self._looked_at = self._odometer.visual.thumbnail
        return LookRequest(
            picture=frame.picture,
            run_id=self.run_id,
            time_s=position.time_s,
            travel_mm=position.travel_mm,
            since_last=self._schedule.take(position),
            step_mm=self._schedule.step_mm(position),
        )


def _new_run_id() -> str:
    return secrets.token_hex(6)
