"""From frames to pieces. It has no I/O, thread or clock, so a live line, a recording and the twin share it."""

import math
import secrets
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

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
from pickline.sorting.coverage import Coverage
from pickline.sorting.orders import Picker
from pickline.sorting.piece import Piece
from pickline.sorting.pieces import FAINT_SHARE, Pieces, Setting
from pickline.sorting.recipe import Recipe
from pickline.sorting.shape import Shape
from pickline.sorting.track import Sighting, Viewpoint
from pickline.vision.card import Card
from pickline.vision.detections import Detections
from pickline.vision.predictor import CROWDED

CARRY_S = 0.05
"""A belt that brakes at 2 m/s² strays by 2.5 mm from its reading in this time."""

Witness = Callable[[Piece, Sighting, Sequence[str], Card], None]


class Lap(Protocol):
    def __call__(self, stage: str, pieces: Sequence[str] = ()) -> None:
        """Told of each stage as it ends, with the ids of the pieces that came out of it."""


def no_lap(stage: str, pieces: Sequence[str] = ()) -> None:
    """For when nobody is timing."""


class Line:
    def __init__(
        self, config: Config, window: Window, eyes: Eyes, pickers: Sequence[Picker], recipe: Recipe, lap: Lap
    ) -> None:
        self._config, self._window, self._lap = config, window, lap
        self.materials: tuple[str, ...] = ()
        """Those of every model so far, in the order of the scores in the looks."""
        self.witness: Witness | None = None
        self.look: Look | None = None
        self._adopt(eyes)
        self._latency_s = config.camera.latency_ms / 1000
        self._first_picker = min(pickers, key=lambda picker: picker.start_mm, default=None)
        self.tally = Tally(config.encoder.mm_per_count, config.encoder.bits) if config.encoder else None
        self._odometer = (
            EncoderOdometer(window, self.tally)
            if self.tally
            else Odometer(window, config.belt.speed_mm_s, config.belt.max_blind_mm, self._latency_s)
        )
        self._sight, self._crowded = Sight(), False
        self.in_model = False
        """For a watchdog's thread."""
        self._gaps_s: deque[float] = deque(maxlen=5)
        self._recent: deque[Frame] = deque(maxlen=2)
        self._looked_s = -math.inf
        self.frames = self.looks = 0
        self._open_run(recipe)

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
        return self._sight.problem or (CROWDED if self._crowded else None)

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
        self._pieces.recipe = recipe

    def see_with(self, eyes: Eyes) -> None:
        """The pieces in view keep their looks, and the new model adds its own."""
        self._adopt(eyes)
        self._pieces.adopt(self._setting)

    def see(self, frame: Frame) -> list[Piece]:
        """The pieces for which this frame was the last look."""
        frame = self._count(frame)
        known, now_s, frame_s = self.position, frame.time_s, self._frame_s
        was_blind = self._sight.problem
        count = self.tally.at(now_s) if self.tally else None
        seen_mm_s = known.speed_mm_s if known and self._odometer.sees_belt else 0
        useless = self._sight.watch(frame, seen_mm_s, at_rest=bool(count and not count.speed_mm_s))
        # With no encoder to say otherwise, a long run of repeated frames may be a stop.
        if useless and (self.tally or not self._sight.problem):
            return []
        if was_blind and not self._sight.problem:
            return self._read_belt(frame, thawed=True)[1]
        if known and self._looked_s == self._recent[0].time_s:
            self._pieces.outline_ahead()
        # A steady belt is read on the frame before a look, so that the look's picks need not wait for it.
        fresh = known and known.steady and known.time_s == self._recent[0].time_s and now_s - known.time_s < CARRY_S
        if known and fresh and self._looks.due(known, now_s, frame_s):
            return self._look(frame, known.carried_to(now_s))
        if known and not (self._odometer.due(now_s, frame_s) or self._looks.due(known, now_s + frame_s, frame_s)):
            return []
        position, pieces = self._read_belt(frame)
        if self._looks.due(position, now_s, frame_s):
            pieces += self._look(frame, position)
        return pieces

    def finish(self) -> list[Piece]:
        """Looks at the last frames, for what has only just come into view, and reports all that remains."""
        pieces = []
        for frame in self._recent:
            if self.position and frame.time_s > self._looked_s:
                pieces += self._look(frame, self.position.carried_to(frame.time_s))
        return pieces + self._pieces.remaining()

    @property
    def _frame_s(self) -> float:
        return sorted(self._gaps_s)[len(self._gaps_s) // 2] if self._gaps_s else 0

    def _adopt(self, eyes: Eyes) -> None:
        card, window, config = eyes.detector.card, self._window, self._config
        self._eyes, self.model, self._warp = (
            eyes,
            eyes.description,
            window.warp_to(card.size_for_window(*window.size_mm)),
        )
        self.materials += tuple(
            name for name in card.materials if name.casefold() not in map(str.casefold, self.materials)
        )
        self._columns = np.array(
            [[own.casefold() == name.casefold() for name in self.materials] for own in card.materials], np.float32
        )
        if eyes.outliner:
            eyes.outliner.serve(self.materials)
        self._setting = Setting(
            self.materials,
            config.model.min_score or card.min_score,
            window.length_mm,
            Viewpoint(*config.camera.below_mm or window.below_camera_mm.tolist(), config.camera.height_mm),  # type: ignore[call-arg]
            self._outline if eyes.outliner else None,
            lambda piece, seen: self.witness(piece, seen, self.materials, card) if self.witness else None,
        )

    def _count(self, frame: Frame) -> Frame:
        frame = Frame(frame.picture, frame.time_s - self._latency_s, frame.decoded_s)
        if self._recent:
            self._gaps_s.append(frame.time_s - self._recent[-1].time_s)
        self._recent.append(frame)
        self.frames += 1
        return frame

    def _read_belt(self, frame: Frame, thawed: bool = False) -> tuple[Position, list[Piece]]:
        """The position, and if that was lost, the pieces that were left of the old run."""
        known, left = self.position, []
        boxes = self._pieces.in_view(known.travel_mm if known else 0)
        witnesses = Witnesses(boxes, self._recent[0].picture) if len(boxes) else None
        position = self._odometer.read(frame, witnesses, thawed)
        if known and position.losses != known.losses:
            left = self._pieces.remaining()
            self._open_run(self._pieces.recipe)
        self._lap("belt")
        return position, left

    def _look(self, frame: Frame, position: Position) -> list[Piece]:
        self.looks, self._looked_s = self.looks + 1, frame.time_s
        image = self._warp.colour(frame.picture)
        self._lap("warp")
        self.in_model = True
        output = self._eyes.detector.run(image)
        self.in_model = False
        self._lap("model")
        self._crowded = self._eyes.detector.overflows(output)
        found = self._eyes.detector.decode(output, FAINT_SHARE * self._setting.min_score)
        found = Detections(found.boxes, found.scores @ self._columns).rescaled(self._warp.size, self._window.size_mm)
        look = self.look = self._looks.take(position, image, found)
        self._lap("decode")
        pieces = self._pieces.update(look)
        self._coverage.add(pieces)
        self._lap("pieces", [piece.id for piece in pieces])
        return pieces

    def _outline(self, seen: Sighting) -> Shape | None:
        assert self._eyes.outliner
        found = seen.look.detections.around(seen.index, self._setting.min_score)
        self.in_model = True
        shape = self._eyes.outliner.shape(seen.look.image, self._window.size_mm, found)
        self.in_model = False
        self._lap("outline")
        return shape

    def _open_run(self, recipe: Recipe) -> None:
        first, length_mm = self._first_picker, self._window.length_mm
        self._looks = LookSchedule(length_mm, *(first.start_mm, first.notice_s + self._latency_s) if first else ())
        self._pieces = Pieces(secrets.token_hex(6), self._setting, recipe)
        self._coverage, self.look = Coverage(self._window.size_mm), None
