"""The way of one look: detect, track, and inspect the pieces that are due."""

from collections.abc import Iterable

from pickline.belt.follower import LookRequest, PiecesInView
from pickline.inspection.inspector import Inspection, PieceInspector
from pickline.timing import StageTimer
from pickline.tracking.track import Track
from pickline.tracking.tracker import Tracker
from pickline.vision.look import Look
from pickline.vision.window_detector import WindowDetector


class LookPipeline:
    """From requests for looks to pieces. It serves one thread at a time."""

    def __init__(
        self, detector: WindowDetector, tracker: Tracker, inspector: PieceInspector, timer: StageTimer
    ) -> None:
        self._detector = detector
        self._tracker = tracker
        self._inspector = inspector
        self._timer = timer

    def look(self, request: LookRequest) -> tuple[Look, list[Inspection]]:
        """The look, and the pieces for which it was the last, the most urgent first."""
        self._timer("wake")
        look = self._track(request)
        return look, self._inspect(self._tracker.due())

    def work_ahead(self, look: Look) -> PiecesInView:
        """Does what no pick has to wait for: it names and outlines the pieces whose last look is still to come."""
        self._timer("wake")
        tracker = self._tracker
        self._inspector.work_ahead(tracker.waiting)
        return PiecesInView(
            bear_out_odometer=tracker.bears_out_odometer,
            run_id=look.run_id,
            travel_mm=look.travel_mm,
            boxes=tracker.moving_boxes,
            in_doubt=tracker.in_doubt,
            speed_mm_s=tracker.speed_mm_s or 0,
        )

    def finish(self, requests: Iterable[LookRequest]) -> list[Inspection]:
        """Takes the last looks, and gives all the pieces that remain."""
        tracks = []
        for request in requests:
            self._track(request)
            tracks += self._tracker.due()
        return self._inspect(tracks + self._tracker.remaining())

    def _track(self, request: LookRequest) -> Look:
        detector = self._detector
        look = detector.look(request)
        self._tracker.update(look, detector.min_score, detector.models.min_piece_mm or 0, detector.min_score_alone)
        self._inspector.keep_views(self._tracker.waiting, request.picture)
        self._timer("track")
        return look

    def _inspect(self, tracks: list[Track]) -> list[Inspection]:
        inspections = list(filter(None, map(self._inspector.inspect, tracks)))
        if inspections:
            self._timer("pieces")
        return inspections
