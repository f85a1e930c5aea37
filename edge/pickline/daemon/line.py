"""From frames to pieces. It has no I/O, thread or clock, so a live line, a recording and the twin share it."""

import math
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pickline.belt.encoder import EncoderOdometer
from pickline.belt.encoder_buffer import EncoderBuffer
from pickline.belt.image_health import ImageHealth
from pickline.belt.looks import Look, LookSchedule
from pickline.belt.motion import Thumbnail
from pickline.belt.odometer import Odometer
from pickline.belt.position import Position
from pickline.belt.visual_odometer import VisibleBoxes
from pickline.belt.window import Window
from pickline.camera.frame import Frame
from pickline.config.schema import Config
from pickline.planning.orders import Picker
from pickline.planning.recipe import Recipe
from pickline.timing import StageTimer
from pickline.tracking.coverage import Coverage
from pickline.tracking.estimator import Appraisal, PieceEstimator
from pickline.tracking.piece import Piece
from pickline.tracking.placement import Viewpoint
from pickline.tracking.sighting import Sighting
from pickline.tracking.tracker import Tracker
from pickline.vision.card import PIECE, UNKNOWN, Card
from pickline.vision.line_models import Models
from pickline.vision.window_detector import WindowDetector

CARRY_S = 0.05
"""A belt that brakes at 2 m/s² strays by 2.5 mm from its reading in this time."""

Reviewer = Callable[[Piece, Sighting, Sequence[str], Card], None]
"""Told of each piece with the name that it had before any classifier."""
Observer = Callable[[Piece, Sequence[Sighting]], None]
"""Told of each piece as it is reported. The list of its sightings grows for as long as the piece is in view."""


class Line:
    """One belt under one camera: it follows the belt's position, and reports each piece once."""

    def __init__(
        self,
        config: Config,
        window: Window,
        models: Models,
        pickers: Sequence[Picker],
        recipe: Recipe,
        timer: StageTimer,
    ) -> None:
        self._window, self._timer, camera = window, timer, config.camera
        self.window_detector = WindowDetector(window, models, timer)
        x_mm, y_mm = camera.below_mm or window.below_camera_mm.tolist()
        self._appraiser = PieceEstimator(self.window_detector, Viewpoint(x_mm, y_mm, camera.height_mm), recipe)
        self.reviewer: Reviewer | None = None
        self.observer: Observer | None = None
        self.look: Look | None = None
        self._latency_s = camera.latency_ms / 1000
        first = min(pickers, key=lambda picker: picker.start_mm, default=None)
        reach = (first.start_mm, first.notice_s + self._latency_s) if first else ()
        self._looks = LookSchedule(window.length_mm, *reach)
        self._has_set_speed = config.belt.speed_mm_s is not None
        self._tracker = Tracker(window.length_mm, odometer_trusted=self._has_set_speed or bool(config.encoder))
        self._looked_at: Thumbnail | None = None
        self.encoder_buffer = (
            EncoderBuffer(config.encoder.mm_per_count, config.encoder.bits) if config.encoder else None
        )
        self._odometer = (
            EncoderOdometer(window, self.encoder_buffer)
            if self.encoder_buffer
            else Odometer(window, config.belt.speed_mm_s, config.belt.max_blind_mm, self._latency_s)
        )
        self._image_health = ImageHealth(window.tolerance_scale)
        self._gaps_s: deque[float] = deque(maxlen=5)
        self._recent: deque[Frame] = deque(maxlen=2)
        self._looked_s, self._frame_s = -math.inf, 0.0
        self.frames = self.looks = 0
        self._open_run()

    @property
    def position(self) -> Position | None:
        return self._odometer.position

    @property
    def problem(self) -> str | None:
        """Why pieces may go by unreported."""
        frame_mm = self.position.speed_mm_s * self._frame_s if self.position else 0
        if frame_mm > self._window.length_mm / 2:
            return f"The belt moves {frame_mm:.0f} mm a frame, too far to see a piece twice. Raise the frame rate."
        return self._image_health.problem or self.window_detector.problem

    @property
    def coverage(self) -> float:
        return self._coverage.share(self.position.travel_mm if self.position else 0)

    def present(self, now_s: float) -> Position | None:
        """The position to plan by."""
        position = self._odometer.present(now_s)
        if position and self._image_health.problem and not position.counting:
            return replace(position, doubt="The camera shows nothing new, so the belt's position is unknown.")
        return position

    def switch_to(self, recipe: Recipe) -> None:
        self._appraiser.recipe = recipe

    def see(self, frame: Frame) -> Iterator[list[Piece]]:
        """The pieces for which this frame was the last look, the most urgent first.

        It yields at the end, and between the networks' runs, so that picks can go out in between.
        """
        frame = self._count(frame)
        position = self._locate(frame)
        if position and self._look_due(position):
            self._look(frame, position)
            if appraisals := [self._appraiser.appraise(track) for track in self._tracker.due()]:
                self._timer("pieces")
                yield [each.piece for each in appraisals]
                self._publish(appraisals)
            for _ in self._appraiser.work_ahead(self._tracker.waiting):
                yield []
        yield []

    def finish(self) -> list[Piece]:
        """Looks at the last frames, for what has only just come into view, and reports all that remains."""
        tracks = []
        for frame in self._recent:
            if self.position and frame.time_s > self._looked_s:
                self._look(frame, self.position.carried_to(frame.time_s))
                tracks += self._tracker.due()
        appraisals = [self._appraiser.appraise(track) for track in tracks + self._tracker.remaining()]
        self._publish(appraisals)
        return [each.piece for each in appraisals]

    def _count(self, frame: Frame) -> Frame:
        frame = Frame(frame.picture, frame.time_s - self._latency_s, frame.decoded_s)
        if self._recent:
            self._gaps_s.append(frame.time_s - self._recent[-1].time_s)
            self._frame_s = sorted(self._gaps_s)[len(self._gaps_s) // 2]
        self._recent.append(frame)
        self.frames += 1
        return frame

    def _locate(self, frame: Frame) -> Position | None:
        """The position at this frame, if it can serve for a look."""
        known, now_s, was_blind = self.position, frame.time_s, self._image_health.problem
        count = self.encoder_buffer.at(now_s) if self.encoder_buffer else None
        seen_mm_s = known.speed_mm_s if known and self._odometer.sees_belt else 0
        useless = self._image_health.watch(frame, seen_mm_s, at_rest=bool(count and not count.speed_mm_s))
        # With no encoder to say otherwise, a long run of repeated frames may be a stop.
        if useless and (self.encoder_buffer or not self._image_health.problem):
            return None
        if was_blind and not self._image_health.problem:
            self._read_belt(frame, after_freeze=True)
            return None
        # A steady belt is read on the frame before a look, so that the look's picks need not wait for it.
        fresh = known and known.steady and known.time_s == self._recent[0].time_s and now_s - known.time_s < CARRY_S
        if known and fresh and self._looks.due(known, now_s, self._frame_s):
            return known.carried_to(now_s)
        return self._read_belt(frame) if not known or self._reading_due(known, now_s) else None

    def _reading_due(self, known: Position, now_s: float) -> bool:
        frame_s = self._frame_s
        if self._looks.due(known, now_s + frame_s, frame_s):
            return True
        # If the next frame is read for a look anyway, a steady belt can wait for that.
        can_wait = known.steady and frame_s < CARRY_S and not self._odometer.due(now_s - frame_s, frame_s)
        return self._odometer.due(now_s, frame_s) and not (
            can_wait and self._looks.due(known, now_s + 2 * frame_s, frame_s)
        )

    def _read_belt(self, frame: Frame, after_freeze: bool = False) -> Position:
        known = self.position
        boxes = self._tracker.in_view(known.travel_mm - self.look.travel_mm) if known and self.look else []
        position = self._odometer.read(
            frame, VisibleBoxes(boxes, self._recent[0].picture) if boxes else None, after_freeze
        )
        reliable = not after_freeze and self._is_reliable(position)
        self._looks.note_reading(known, position, reliable, self._odometer.sees_belt)
        if known and position.losses != known.losses:
            self._open_run()
        self._timer("belt")
        return position

    def _is_reliable(self, position: Position) -> bool:
        """Whether the travel up to this reading is good enough to look by distance alone."""
        if not self._tracker.bears_out_odometer:
            return False
        if position.counting:
            return True
        if position.doubt:
            return False
        return self._has_set_speed or (self._odometer.sees_belt and position.speed_mm_s > 0)

    def _look_due(self, position: Position) -> bool:
        if self._looks.due(position, position.time_s, self._frame_s):
            return True
        if self._looks.can_spare_a_look(position) and self._tracker.in_doubt:
            return True
        sees_belt, thumbnail = self._odometer.sees_belt, self._odometer.thumbnail
        if not sees_belt and self._looks.overdue(position):
            return True
        if not self._looks.close_look_due(
            position, sees_belt, self._tracker.sees_pieces, self._tracker.speed_mm_s or 0
        ):
            return False
        return not (thumbnail and self._looked_at) or thumbnail.differs_from(self._looked_at)

    def _look(self, frame: Frame, position: Position) -> None:
        self.looks += 1
        self._looked_s, self._looked_at = frame.time_s, self._odometer.thumbnail
        image, detections = self.window_detector.look(frame.picture)
        self.look = Look(
            run_id=self.run_id,
            time_s=position.time_s,
            travel_mm=position.travel_mm,
            since_last=self._looks.take(position),
            image=image,
            size_mm=self._window.size_mm,
            detections=detections,
            step_mm=self._looks.step_mm(position),
        )
        window_detector = self.window_detector
        self._tracker.update(
            self.look,
            window_detector.min_score,
            window_detector.models.min_piece_mm or 0,
            window_detector.min_score_alone,
        )
        self._appraiser.keep_views(self._tracker.waiting, frame.picture)
        self._timer("track")

    def _publish(self, appraisals: list[Appraisal]) -> None:
        """What no pick has to wait for."""
        self._coverage.add([each.piece for each in appraisals if each.piece.run_id == self.run_id])
        for each in appraisals:
            if self.observer:
                self.observer(each.piece, each.sightings)
            if self.reviewer:
                seen = max(reversed(each.sightings), key=lambda seen: seen.whole)
                names = [UNKNOWN if name == PIECE else name for name in self.window_detector.materials]
                self.reviewer(each.as_detected, seen, names, self.window_detector.models.detector.card)

    def _open_run(self) -> None:
        self.run_id = secrets.token_hex(6)
        self._coverage, self.look = Coverage(self._window.size_mm), None
