"""Watches a running line, and writes its timeline."""

import itertools
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from pickline.annotation.passage import Passage, best_sighting
from pickline.annotation.timeline import Timeline
from pickline.annotation.worker import Worker
from pickline.belt.position import Position
from pickline.belt.window import Window
from pickline.config.recipes import TakeConfig
from pickline.config.schema import Config
from pickline.daemon.daemon import Daemon
from pickline.planning.recipe import OTHERS
from pickline.timing import no_timer
from pickline.tracking.piece import Piece
from pickline.vision.line_models import unprepared
from pickline.vision.sighting import Sighting
from pickline.vision.window_detector import WindowDetector

MOST_IN_VIEW = 64
"""Reported pieces whose further sightings are waited for. Each holds on to the pictures of its looks."""


@dataclass(frozen=True, slots=True)
class _Reported:
    number: int
    piece: Piece
    sightings: Sequence[Sighting]
    """It grows while the piece is in view."""
    travel_mm: float


class Observer:
    """Its methods run on the line's thread, and leave all that takes time to the worker."""

    def __init__(self, config: Config, window: Window, daemon: Daemon, timeline: Timeline, worker: Worker) -> None:
        self._daemon = daemon
        self._timeline = timeline
        self._worker = worker
        # The line outlines only what its recipe wants. This one outlines the rest, and never runs its detector.
        models, _ = unprepared(config.model_copy(update={"recipe": {OTHERS: TakeConfig(bin=0)}}))
        self._window_detector = WindowDetector(window, models, no_timer)
        self._length_mm = window.length_mm
        self._position: Position | None = None
        self._earlier_runs_mm = 0.0
        self._alarms: list[str] = []
        self._numbers = itertools.count(1)
        self._new: list[tuple[Piece, Sequence[Sighting]]] = []
        self._in_view: deque[_Reported] = deque()
        daemon.line.observer = lambda piece, sightings: self._new.append((piece, sightings))

    def after_frame(self, time_s: float) -> None:
        self._note_travel()
        self._note_alarms(time_s)
        travel_mm = self._travel_at(time_s)
        for piece, sightings in self._new:
            self._in_view.append(_Reported(next(self._numbers), piece, sightings, travel_mm))
            self._worker.submit(partial(self._timeline.add_report, time_s, piece.material))
        self._new.clear()
        self._note_passages(reported_by_mm=travel_mm - self._length_mm)

    def finish(self, time_s: float) -> None:
        """Call with the time of the video's last frame. It then watches no more."""
        self._daemon.line.observer = None
        self.after_frame(time_s)
        self._worker.submit(partial(self._timeline.add_travel, time_s, self._travel_at(time_s)))
        self._note_passages(reported_by_mm=math.inf)

    def _travel_at(self, time_s: float) -> float:
        """The line's travel starts from 0 in each run, and this goes on."""
        return self._earlier_runs_mm + self._position.travel_at(time_s) if self._position else 0

    def _note_travel(self) -> None:
        position = self._daemon.line.position
        if position is None or position is self._position:
            return
        if self._position and position.losses != self._position.losses:
            self._earlier_runs_mm = self._travel_at(position.time_s) - position.travel_mm
        self._position = position
        self._worker.submit(partial(self._timeline.add_travel, position.time_s, self._travel_at(position.time_s)))

    def _note_alarms(self, time_s: float) -> None:
        alarms = list(self._daemon.alarms.active.values())
        if alarms != self._alarms:
            self._alarms = alarms
            self._worker.submit(partial(self._timeline.add_alarms, time_s, alarms))

    def _note_passages(self, reported_by_mm: float) -> None:
        while self._in_view and (self._in_view[0].travel_mm <= reported_by_mm or len(self._in_view) > MOST_IN_VIEW):
            gone = self._in_view.popleft()
            self._worker.submit(partial(self._add_passage, gone.number, gone.piece, list(gone.sightings)))

    def _add_passage(self, number: int, piece: Piece, sightings: list[Sighting]) -> None:
        """On the worker's thread."""
        shape = piece.shape
        best = best_sighting(sightings)
        if not shape.outline_mm and best.whole:
            shape = self._window_detector.outline([best])[0] or shape
        self._timeline.add_passage(Passage.of(number, piece, shape, sightings))
