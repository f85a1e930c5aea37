"""From frames to pieces. A live line, a recording and the twin share it."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial

from pickline.belt.follower import BeltFollower, PiecesInView
from pickline.belt.position import Position
from pickline.belt.window import Window
from pickline.camera.frame import Frame, Picture
from pickline.config.schema import Config
from pickline.daemon.look_worker import LookWorker
from pickline.inspection.inspector import Inspection, Pickable, PieceInspector
from pickline.inspection.pipeline import LookPipeline
from pickline.planning.equipment import first_deadline
from pickline.timing import StageTimer
from pickline.tracking.coverage import Coverage
from pickline.tracking.estimator import PieceEstimator
from pickline.tracking.piece import Piece
from pickline.tracking.placement import Viewpoint
from pickline.tracking.tracker import Tracker
from pickline.vision.card import Card
from pickline.vision.line_models import Models
from pickline.vision.look import Look
from pickline.vision.sighting import Sighting
from pickline.vision.stereo import StereoMatcher
from pickline.vision.window_detector import WindowDetector

LATEST_LOOKS = 3

Reviewer = Callable[[Piece, Sighting, Picture, Card], None]
"""Told of each piece, with the name that it had before any classifier, and with its best view."""
PieceObserver = Callable[[Piece, Sequence[Sighting]], None]
"""Told of each piece as it is reported. The list of its sightings grows for as long as the piece is in view."""


class Line:
    """One belt under one camera: it follows the belt's position, and reports each piece once.

    For each frame, call `see`, then `collect`, and `work_ahead` once the collected pieces' picks are out. The belt is
    read on the caller's thread. The looks are the worker's, and no call but `finish` waits for one.
    """

    def __init__(
        self, config: Config, window: Window, models: Models, pickable: Pickable, worker: LookWorker, timer: StageTimer
    ) -> None:
        self._window = window
        self._timer = timer
        self.worker = worker
        self.belt = BeltFollower(config, window, first_deadline(config), timer)
        self.window_detector = WindowDetector(window, models, timer)
        x_mm, y_mm = config.camera.below_mm or window.below_camera_mm.tolist()
        estimator = PieceEstimator(Viewpoint(x_mm, y_mm, config.camera.height_mm))
        tracker = Tracker(window.length_mm, odometer_trusted=self.belt.pieces.bear_out_odometer)
        stereo = StereoMatcher(window, config.camera.height_mm) if config.camera.height_mm else None
        inspector = PieceInspector(self.window_detector, stereo, estimator, pickable, timer)
        self._pipeline = LookPipeline(self.window_detector, tracker, inspector, timer)
        self._looking: Future[tuple[Look, list[Inspection]]] | None = None
        self._collected: tuple[Look, list[Inspection]] | None = None
        self._working_ahead: Future[PiecesInView] | None = None
        self._coverage = Coverage(window.size_mm)
        self.reviewer: Reviewer | None = None
        self.observer: PieceObserver | None = None
        self.look: Look | None = None
        """The latest of the present run."""
        self.looks = 0
        self._postponed: deque[bool] = deque(maxlen=LATEST_LOOKS)
        """For each of the latest looks, whether it came over half a window after the one before."""

    @property
    def run_id(self) -> str:
        return self.belt.run_id

    @property
    def position(self) -> Position | None:
        return self.belt.position

    @property
    def problem(self) -> str | None:
        """Why pieces may go by unreported."""
        if self.belt.problem:
            return self.belt.problem
        if sum(self._postponed) > len(self._postponed) / 2 and len(self._postponed) == LATEST_LOOKS:
            return "The looks take too long to see each piece twice. Slow the belt, or run `pickline bench`."
        return self.window_detector.problem

    @property
    def coverage(self) -> float:
        return self._coverage.share(self.position.travel_mm if self.position else 0)

    @property
    def idle(self) -> bool:
        """Whether no network is at work, so that the models may be changed."""
        if self._working_ahead and self._working_ahead.done():
            self.belt.pieces = self._working_ahead.result()
            self._working_ahead = None
        return not (self._looking or self._collected or self._working_ahead)

    def see(self, frame: Frame) -> None:
        """Reads the belt, and starts a look if one is due and the one before has ended."""
        run_id = self.run_id
        request = self.belt.see(frame, may_look=self.idle)
        if self.run_id != run_id:
            self._coverage = Coverage(self._window.size_mm)
            self.look = None
        if request:
            self.looks += 1
            self._postponed.append(request.since_last.length_mm > self._window.length_mm / 2)
            self._timer("look")
            self._looking = self.worker.submit(partial(self._pipeline.look, request))

    def wait_for_look(self, timeout_s: float | None) -> bool:
        """Waits until the present look ends, or the time is up. False if there is none."""
        if not self._looking:
            return False
        wait([self._looking], timeout_s)
        return True

    def collect(self) -> list[Piece]:
        """If a look has just ended, the pieces for which it was the last, the most urgent first."""
        if not (self._looking and self._looking.done()):
            return []
        ended = self._looking
        self._looking = None
        self._collected = ended.result()
        look, inspections = self._collected
        self.look = look if look.run_id == self.run_id else None
        return [each.piece for each in inspections]

    def work_ahead(self) -> None:
        """Does what no pick has to wait for, after a look that has been collected."""
        if not self._collected:
            return
        look, inspections = self._collected
        self._collected = None
        self._publish(inspections)
        self._working_ahead = self.worker.submit(partial(self._pipeline.work_ahead, look))

    def finish(self) -> list[Piece]:
        """Looks at the last frames, for what has only just come into view, and reports all that remains."""
        self.wait_for_look(None)
        pieces = self.collect()
        self.work_ahead()
        requests = list(self.belt.last_looks())
        self.looks += len(requests)
        inspections = self.worker.submit(partial(self._pipeline.finish, requests)).result()
        self._publish(inspections)
        return pieces + [each.piece for each in inspections]

    def _publish(self, inspections: list[Inspection]) -> None:
        self._coverage.add([each.piece for each in inspections if each.piece.run_id == self.run_id])
        for each in inspections:
            if self.observer:
                self.observer(each.piece, each.sightings)
            if self.reviewer:
                view = each.best_view
                self.reviewer(each.as_detected, view.sighting, view.picture, self.window_detector.models.detector.card)
