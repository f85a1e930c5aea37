"""Pieces to teach from a batch on a belt: the line runs with no picker, and each piece that it counts is one."""

import logging
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from pickline.arrays import Image
from pickline.belt.window import Window
from pickline.camera.frame import Frame, Picture, Source
from pickline.config.camera import CameraConfig
from pickline.config.schema import Config
from pickline.daemon.daemon import TICK_S
from pickline.daemon.source import open_source
from pickline.daemon.start import start, window_of
from pickline.geometry import area, close_up
from pickline.trial.finder import Belt, find_belt
from pickline.vision.examples import CLOSE_UP_SIZE, TaughtPiece
from pickline.vision.look import Look
from pickline.vision.naming import NO_PIECE
from pickline.vision.sighting import Sighting

log = logging.getLogger(__name__)

FINDING_S = 20
"""For how long a live camera is watched to find the belt."""
VIEWS_PER_PIECE = 3
LOOKS_KEPT = 24
"""Far more than a piece gets on its way through the window."""


def belt_in(source: str, seconds: float) -> Belt | None:
    """Found from its motion, as `pickline try` finds it."""
    with closing(open_source(CameraConfig(source=source))) as frames:
        return find_belt(filter(None, _frames(frames, min(seconds, FINDING_S))), frames.size)


def pieces_on_the_belt(material: str, config: Config, seconds: float) -> Iterator[TaughtPiece]:
    """A recording is read to its end, and a live camera is watched for so many seconds."""
    with closing(open_source(config.camera)) as source, start(_only_counting(config, material), source) as daemon:
        line = daemon.line
        views = _RecentCloseUps(window_of(config.belt, source.size, config.camera.lens))
        counted: list[Sequence[Sighting]] = []
        line.observer = lambda _, sightings: counted.append(sightings)
        for frame in _frames(source, seconds):
            daemon.step(frame)
            if frame and line.look:
                views.keep(line.look, frame.picture)
            yield from _taught(material, counted, views)
        line.finish()
        yield from _taught(material, counted, views)


class _RecentCloseUps:
    """The close-ups of all that the latest looks found. They are cut at once, as a frame does not last."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._by_time: OrderedDict[float, list[Image]] = OrderedDict()

    def keep(self, look: Look, picture: Picture) -> None:
        if look.time_s in self._by_time:
            return
        matrices = [close_up(box, CLOSE_UP_SIZE) for box in look.detections.boxes.tolist()]
        self._by_time[look.time_s] = [self._window.warp_by(each, CLOSE_UP_SIZE).colour(picture) for each in matrices]
        if len(self._by_time) > LOOKS_KEPT:
            self._by_time.popitem(last=False)

    def of(self, sightings: Sequence[Sighting]) -> list[Image]:
        """Those that show the piece whole, or else the one that shows the most of it."""
        kept = [seen for seen in sightings if seen.look.time_s in self._by_time]
        whole = [seen for seen in kept if seen.whole]
        largest = sorted(kept, key=lambda seen: area(seen.box))[-1:]
        return [self._by_time[seen.look.time_s][seen.index] for seen in whole[-VIEWS_PER_PIECE:] or largest]


def _taught(material: str, counted: list[Sequence[Sighting]], views: _RecentCloseUps) -> Iterator[TaughtPiece]:
    """Empties `counted`."""
    while counted:
        close_ups = views.of(counted.pop(0))
        if close_ups:
            yield TaughtPiece.of(material, close_ups)


def _only_counting(config: Config, material: str) -> Config:
    """It moves nothing, tells no one and keeps no history. Its recipes may name materials that are yet to be taught.

    It keeps the line's examples, so that what has been taught as no piece is left out of the batch.
    """
    left_out = (
        "armed",
        "state_dir",
        "picker",
        "encoder",
        "feed",
        "opcua",
        "classifier",
        "recipe",
        "recipes",
        "materials",
    )
    defaults = {key: Config.model_fields[key].default for key in left_out}
    examples = config.model.examples
    if material == NO_PIECE or not (examples and Path(examples).exists()):
        examples = None
    belt = config.belt.model_copy(update={"run_signal": None})
    return config.model_copy(update=defaults | {"belt": belt}).with_model(examples=examples)


def _frames(source: Source, seconds: float) -> Iterator[Frame | None]:
    deadline_s = time.monotonic() + seconds
    if source.live:
        log.info("Watching for %g s. Feed only this material, with the pieces apart.", seconds)
    while not source.live or time.monotonic() < deadline_s:
        try:
            yield source.read(TICK_S)
        except EOFError:
            return
