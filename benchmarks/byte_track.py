"""Counts a recording as Ultralytics `track` does, with ByteTrack's defaults, but with pickline's own detector."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from ultralytics.engine.results import Boxes
from ultralytics.trackers.byte_tracker import BYTETracker
from ultralytics.utils import YAML, IterableSimpleNamespace
from ultralytics.utils.checks import check_yaml

from pickline.camera.recording import frames_of
from pickline.config.schema import Config
from pickline.daemon.source import open_source
from pickline.daemon.start import window_of
from pickline.vision.input_size import window_size
from pickline.vision.line_models import detector_of

MIN_SCORE = 0.1
"""`track` gives its tracker the boxes down to this."""


@dataclass(frozen=True)
class TrackCounts:
    """The two ways in which users of `track` count."""

    tracks: int
    crossings: int
    """The tracks that cross the middle of the window."""


def counted_by_track(config: Config) -> TrackCounts:
    """The detector sees every frame, on the window and at the size at which the line would look."""
    detector = detector_of(config)
    size = window_size(config.belt, detector.card)
    tracker = BYTETracker(IterableSimpleNamespace(**YAML.load(check_yaml("bytetrack.yaml"))))
    centres_px: dict[int, list[float]] = defaultdict(list)
    with closing(open_source(config.camera)) as source:
        warp = window_of(config.belt, source.size, config.camera.lens).warp_to(size)
        for frame in frames_of(source):
            image = warp.colour(frame.picture)
            found = detector.decode(detector.run(image), MIN_SCORE)
            rows = np.column_stack([found.boxes, found.best_scores, found.materials])
            for x0, _, x1, _, number, *_ in tracker.update(Boxes(rows, image.shape[:2]), image):
                centres_px[int(number)].append((x0 + x1) / 2)
    crossings = sum(path[0] < size[0] / 2 <= max(path) for path in centres_px.values())
    return TrackCounts(len(centres_px), int(crossings))
