"""From frames to pieces. It has no I/O, thread or clock, so a live line, a recording and the twin share it."""

import math
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pickline.belt.encoder import EncoderOdometer
from pickline.belt.gauge import Witnesses
from pickline.belt.looks import Look, LookSchedule
from pickline.belt.odometer import Odometer
from pickline.belt.position import Position
from pickline.belt.sight import Sight
from pickline.belt.tally import Tally
from pickline.belt.window import Window
from pickline.camera.frame import Frame
from pickline.daemon.config import Config
from pickline.daemon.eyes import Eyes
from pickline.daemon.lap import SECOND, Lap
from pickline.daemon.looker import Looker
from pickline.sorting.appraiser import Appraiser
from pickline.sorting.coverage import Coverage
from pickline.sorting.orders import Picker
from pickline.sorting.piece import Piece
from pickline.sorting.pieces import Pieces
from pickline.sorting.recipe import Recipe
from pickline.sorting.track import Sighting, Viewpoint
from pickline.vision.card import Card

CARRY_S = 0.05
"""A belt that brakes at 2 m/s² strays by 2.5 mm from its reading in this time."""

Reviewer = Callable[[Piece, Sighting, Sequence[str], Card], None]
"""Told of each piece as the detector saw it."""
Observer = Callable[[Piece, Sequence[Sighting]], None]
"""Told of each piece as it is reported. The list of its sightings grows for as long as the piece is in view."""


class Line:
    def __init__(
        self, config: Config, window: Window, eyes: Eyes, pickers: Sequence[Picker], recipe: Recipe, lap: Lap
    ) -> None:
        self._window, self._lap, camera = window, lap, config.camera
        self.looker = Looker(window, eyes, config.model.min_score, lap)
        x_mm, y_mm = camera.below_mm or window.below_camera_mm.tolist()
        self._appraiser = Appraiser(self.looker, Viewpoint(x_mm, y_mm, camera.height_mm), recipe)
        self.reviewer: Reviewer | None = None
        self.observer: Observer | None = None
        self.look: Look | None = None
        self._latency_s = camera.latency_ms / 1000
        self._first_picker = min(pickers, key=lambda picker: picker.start_mm, default=None)
        self.tally = Tally(config.encoder.mm_per_count, config.encoder.bits) if config.encoder else None
        self._odometer = (
            EncoderOdometer(window, self.tally)
            if self.tally
            else Odometer(window, config.belt.speed_mm_s, config.belt.max_blind_mm, self._latency_s)
        )
        self._sight = Sight()
        self._gaps_s: deque[float] = deque(maxlen=5)
        self._recent: deque[Frame] = deque(maxlen=2)
        self._looked_s, self._frame_s = -math.inf, 0.0
        self.frames = self.looks = 0
        self._open_run()

    @property
    def run_id(self) -> str:
        return self._pieces.run_id

    @property
    def position(self) -> Position | None:
        return self._odometer.position

    @property
    def problem(self) -> str | None:
        """Why pieces may go by unreported."""
        frame_mm = self.position.speed_mm_s * self._frame_s if self.position else 0
        if frame_mm > self._window.length_mm / 2:
            return f"The belt moves {frame_mm:.0f} mm a frame, too far to see a piece twice. Raise the frame rate."
        return self._sight.problem or self.looker.problem

    @property
    def coverage(self) -> float:
        return self._coverage.share(self.position.travel_mm if self.position else 0)

    def present(self, now_s: float) -> Position | None:
        """The position to plan by."""
        position = self._odometer.present(now_s)
        if position and self._sight.problem and not position.counting:
            return replace(position, doubt="The camera shows nothing new, so the belt's position is unknown.")
        return position

    def switch_to(self, recipe: Recipe) -> None:
        self._appraiser.recipe = recipe

    def see(self, frame: Frame) -> Iterator[list[Piece]]:
        """The pieces for which this frame was the last look, the most urgent first.

        It yields at the end, and between the networks' runs, so that picks can go out in between.
        """
        frame = self._count(frame)
        position, left = self._locate(frame)
        if left:
            yield left
        if position and self._looks.due(position, frame.time_s, self._frame_s):
            yield from self._look(frame, position)
        yield []

    def finish(self) -> list[Piece]:
        """Looks at the last frames, for what has only just come into view, and reports all that remains."""
        pieces = []
        for frame in self._recent:
            if self.position and frame.time_s > self._looked_s:
                pieces += [each for some in self._look(frame, self.position.carried_to(frame.time_s)) for each in some]
        pieces += self._pieces.remaining()
        self._tell_of_pieces()
        return pieces

    def _count(self, frame: Frame) -> Frame:
        frame = Frame(frame.picture, frame.time_s - self._latency_s, frame.decoded_s)
        if self._recent:
            self._gaps_s.append(frame.time_s - self._recent[-1].time_s)
            self._frame_s = sorted(self._gaps_s)[len(self._gaps_s) // 2]
        self._recent.append(frame)
        self.frames += 1
        return frame

    def _locate(self, frame: Frame) -> tuple[Position | None, list[Piece]]:
        """The position at this frame, if it can serve for a look, and the pieces left of a run that has ended."""
        known, now_s, was_blind = self.position, frame.time_s, self._sight.problem
        count = self.tally.at(now_s) if self.tally else None
        seen_mm_s = known.speed_mm_s if known and self._odometer.sees_belt else 0
        useless = self._sight.watch(frame, seen_mm_s, at_rest=bool(count and not count.speed_mm_s))
        # With no encoder to say otherwise, a long run of repeated frames may be a stop.
        if useless and (self.tally or not self._sight.problem):
            return None, []
        if was_blind and not self._sight.problem:
            return None, self._read_belt(frame, thawed=True)[1]
        # A steady belt is read on the frame before a look, so that the look's picks need not wait for it.
        fresh = known and known.steady and known.time_s == self._recent[0].time_s and now_s - known.time_s < CARRY_S
        if known and fresh and self._looks.due(known, now_s, self._frame_s):
            return known.carried_to(now_s), []
        return self._read_belt(frame) if not known or self._reading_due(known, now_s) else (None, [])

    def _reading_due(self, known: Position, now_s: float) -> bool:
        frame_s = self._frame_s
        if self._looks.due(known, now_s + frame_s, frame_s):
            return True
        # If the next frame is read for a look anyway, a steady belt can wait for that.
        can_wait = known.steady and frame_s < CARRY_S and not self._odometer.due(now_s - frame_s, frame_s)
        return self._odometer.due(now_s, frame_s) and not (
            can_wait and self._looks.due(known, now_s + 2 * frame_s, frame_s)
        )

    def _read_belt(self, frame: Frame, thawed: bool = False) -> tuple[Position, list[Piece]]:
        known, left = self.position, []
        boxes = self._pieces.in_view(known.travel_mm if known else 0)
        position = self._odometer.read(frame, Witnesses(boxes, self._recent[0].picture) if boxes else None, thawed)
        if known and position.losses != known.losses:
            left = self._pieces.remaining()
            self._open_run()
        self._lap("belt")
        return position, left

    def _look(self, frame: Frame, position: Position) -> Iterator[list[Piece]]:
        self.looks, self._looked_s, last_from_mm = self.looks + 1, frame.time_s, self._looks.take(position)
        urgent_mm = last_from_mm + self._looks.step_mm(position) / 2
        for image, found, complete in self.looker.look(frame.picture, urgent_mm):
            look = Look(position.time_s, position.travel_mm, image, found, last_from_mm)
            pieces = self._pieces.update(look) if complete else self._pieces.preview(look)
            self._lap(f"{SECOND}pieces" if complete and self.looker.eyes.strips else "pieces")
            if pieces:
                yield pieces
            self._coverage.add(pieces)
        self.look = look
        self._tell_of_pieces()
        for _ in self._pieces.work_ahead():
            yield []

    def _tell_of_pieces(self) -> None:
        for piece, as_detected, sightings in self._appraiser.as_detected():
            if self.observer:
                self.observer(piece, sightings)
            if self.reviewer:
                seen = max(reversed(sightings), key=lambda seen: seen.whole)
                self.reviewer(as_detected, seen, self.looker.materials, self.looker.eyes.detector.card)

    def _open_run(self) -> None:
        first, length_mm = self._first_picker, self._window.length_mm
        self._looks = LookSchedule(length_mm, *(first.start_mm, first.notice_s + self._latency_s) if first else ())
        self._pieces = Pieces(secrets.token_hex(6), length_mm, self._appraiser)
        self._coverage, self.look = Coverage(self._window.size_mm), None
