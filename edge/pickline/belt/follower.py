"""Follows the belt from frame to frame, and chooses the frames that get a look. It has no I/O, thread or clock."""

import math
import secrets
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from pickline.arrays import Box
from pickline.belt.camera_shift import CameraShiftMonitor
from pickline.belt.deadline import Deadline
from pickline.belt.encoder import EncoderOdometer
from pickline.belt.encoder_buffer import EncoderBuffer
from pickline.belt.image_health import ImageHealth
from pickline.belt.looks import LookSchedule, Stretch
from pickline.belt.motion import Thumbnail
from pickline.belt.odometer import Odometer
from pickline.belt.position import Position
from pickline.belt.visual_odometer import VisibleBoxes
from pickline.belt.window import Window
from pickline.camera.frame import Frame, Picture
from pickline.config.schema import Config
from pickline.timing import StageTimer

CARRY_S = 0.05
"""A belt that brakes at 2 m/s² strays by 2.5 mm from its reading in this time."""
LEAVING = 0.9
"""Of the window. A piece whose tail is past this is no longer worth watching."""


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
    """It is blank or a repeat, or it comes before the next reading is due."""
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
        self._health = ImageHealth(window.tolerance_scale)
        self._camera_shift = CameraShiftMonitor(window, config.state_dir)
        self.encoder_buffer: EncoderBuffer | None = None
        self._odometer: Odometer | EncoderOdometer
        if config.encoder:
            self.encoder_buffer = EncoderBuffer(config.encoder.mm_per_count, config.encoder.bits)
            self._odometer = EncoderOdometer(window, self.encoder_buffer)
        else:
            self._odometer = Odometer(window, config.belt.speed_mm_s, config.belt.max_blind_mm, self._latency_s)
        self._recent: deque[Frame] = deque(maxlen=2)
        self._gaps_s: deque[float] = deque(maxlen=5)
        self._frame_s = 0.0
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
    def problem(self) -> str | None:
        """What is wrong with the camera or its pictures."""
        frame_mm = self.position.speed_mm_s * self._frame_s if self.position else 0
        if frame_mm > self._window.length_mm / 2:
            return f"The belt moves {frame_mm:.0f} mm a frame, too far to see a piece twice. Raise the frame rate."
        return self._health.problem or self._camera_shift.problem

    def present(self, now_s: float) -> Position | None:
        """The position to plan by."""
        position = self._odometer.present(now_s)
        if position and self._health.problem and not position.counting:
            return replace(position, doubt="The camera shows nothing new, so the belt's position is unknown.")
        return position

    def see(self, frame: Frame, may_look: bool = True) -> LookRequest | None:
        """Takes the next frame. A look that is due while it may not be taken stays due."""
        frame = self._count(frame)
        position = self._locate(frame)
        if position and may_look and self._look_due(position):
            return self._request(frame, position)
        if self.position and not self._health.problem:
            self._camera_shift.watch(frame, self.position.speed_mm_s > 0)
        return None

    def last_looks(self) -> Iterator[LookRequest]:
        """At the end: the last frames, for what has only just come into view."""
        for frame in self._recent:
            if self.position and frame.time_s > self._looked_s:
                yield self._request(frame, self.position.carried_to(frame.time_s))

    def _count(self, frame: Frame) -> Frame:
        """The frame with the time of its exposure."""
        frame = replace(frame, time_s=frame.time_s - self._latency_s)
        if self._recent:
            self._gaps_s.append(frame.time_s - self._recent[-1].time_s)
            self._frame_s = statistics.median_high(self._gaps_s)
        self._recent.append(frame)
        self.frames += 1
        return frame

    def _locate(self, frame: Frame) -> Position | None:
        """The position at this frame, if the frame can serve for a look."""
        use = self._use_of(frame)
        if use is FrameUse.READING:
            return self._read_belt(frame)
        if use is FrameUse.LOOK and self.position:
            return self.position.carried_to(frame.time_s)
        if use is FrameUse.RECOVERY:
            self._read_belt(frame, after_freeze=True)
        return None

    def _use_of(self, frame: Frame) -> FrameUse:
        was_blind = self._health.problem
        if self._is_useless(frame):
            return FrameUse.NOTHING
        if was_blind and not self._health.problem:
            return FrameUse.RECOVERY
        known = self.position
        if not known:
            return FrameUse.READING
        just_read = known.time_s == self._recent[0].time_s and frame.time_s - known.time_s < CARRY_S
        if known.steady and just_read and self._schedule.due(known, frame.time_s, self._frame_s):
            return FrameUse.LOOK
        return FrameUse.READING if self._reading_due(known, frame.time_s) else FrameUse.NOTHING

    def _is_useless(self, frame: Frame) -> bool:
        count = self.encoder_buffer.at(frame.time_s) if self.encoder_buffer else None
        at_rest = count is not None and not count.speed_mm_s
        seen_mm_s = self.position.speed_mm_s if self.position and self._odometer.sees_belt else 0
        if not self._health.watch(frame, seen_mm_s, at_rest):
            return False
        # With no encoder to say otherwise, a long run of repeated frames may be a stop.
        return self.encoder_buffer is not None or not self._health.problem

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
        reliable = not after_freeze and self._is_reliable(position)
        self._schedule.note_reading(known, position, reliable, self._odometer.sees_belt)
        if known and position.losses != known.losses:
            self.run_id = _new_run_id()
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
        thumbnail = self._odometer.thumbnail
        return not (thumbnail and self._looked_at) or thumbnail.differs_from(self._looked_at)

    def _request(self, frame: Frame, position: Position) -> LookRequest:
        self._looked_s = frame.time_s
        self._looked_at = self._odometer.thumbnail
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
