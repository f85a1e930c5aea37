"""The networks at work on the window: a frame's pixels in, and boxes, outlines and materials out."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from pickline.arrays import Image
from pickline.belt.window import Window
from pickline.camera.frame import Picture
from pickline.daemon.eyes import Eyes
from pickline.daemon.lap import SECOND, Lap
from pickline.sorting.shape import Shape
from pickline.sorting.track import Sighting
from pickline.vision.detections import Detections
from pickline.vision.geometry import close_up
from pickline.vision.predictor import CROWDED

FAINT_SHARE = 0.5
"""Of the threshold. A look counts down to this, since the other looks can bear it out."""

T = TypeVar("T")


class Looker:
    def __init__(self, window: Window, eyes: Eyes, min_score: float | None, lap: Lap) -> None:
        self._window, self._set_score, self._lap = window, min_score, lap
        self.materials: tuple[str, ...] = ()
        """Those of every detector so far, in the order of the scores in the looks."""
        self.problem: str | None = None
        self.busy = False
        """Whether a network is running, for a watchdog's thread."""
        self._latest: tuple[Picture, Image] | None = None
        self.adopt(eyes)

    def adopt(self, eyes: Eyes) -> None:
        """Another model may only add materials, at the end."""
        card, known = eyes.detector.card, [name.casefold() for name in self.materials]
        self.eyes, self.min_score = eyes, self._set_score or card.min_score
        self.materials += tuple(name for name in card.materials if name.casefold() not in known)
        same = [[own.casefold() == name.casefold() for name in self.materials] for own in card.materials]
        self._columns = None if self.materials == card.materials else np.array(same, np.float32)
        self._size = card.size_for_window(*self._window.size_mm)
        self._warp_of = functools.cache(lambda start, stop: self._window.warp_to(self._size, slice(start, stop)))
        if eyes.outliner:
            eyes.outliner.serve(self.materials)

    def look(self, picture: Picture, urgent_mm: float) -> Iterator[tuple[Image, Detections, bool]]:
        """The window's picture, its boxes in millimetres, and whether those are all. The urgent strip comes first."""
        image, strips = np.zeros((*self._size[::-1], 3), np.uint8), self.eyes.strips
        self._latest, self.problem = (picture, image), None
        if not strips:
            yield image, self._in_mm(self._detect(slice(0, None), slice(0, None), ""), ""), True
            return
        first, second = strips.in_order(urgent_mm / self._window.length_mm * self._size[0])
        found = self._detect(first, first, "")
        yield image, self._in_mm(strips.settled(found, first), ""), False
        more = self._detect(second, slice(0, first.start) if first.start else slice(first.stop, None), SECOND)
        yield image, self._in_mm(strips.join(more, found) if first.start else strips.join(found, more), SECOND), True

    def classifies(self, material: str) -> bool:
        return self.eyes.classifier is not None and material.casefold() in self.eyes.classifier.materials

    def classify(self, seen: Sighting) -> tuple[str, float] | None:
        if not (self.eyes.classifier and self._latest and self._latest[1] is seen.look.image):
            return None
        size = self.eyes.classifier.size
        cut = self._window.warp_by(close_up((seen.tail, seen.y0, seen.front, seen.y1), size), size)
        naming = self._run(self.eyes.classifier.name, cut.colour(self._latest[0]))
        self._lap("classify")
        return naming

    def outline(self, sightings: Sequence[Sighting]) -> list[Shape | None]:
        if not self.eyes.outliner:
            return [None] * len(sightings)
        views = [(s.look.image, s.look.detections.around(s.index, self.min_score)) for s in sightings]
        shapes = self._run(self.eyes.outliner.shapes, views, self._window.size_mm)
        self._lap("outline")
        return shapes

    def _detect(self, columns: slice, unwarped: slice, prefix: str) -> Detections:
        """In these columns of the latest look's picture, of which some are yet to be made from the frame."""
        assert self._latest
        (picture, image), detector = self._latest, self.eyes.detector
        image[:, unwarped] = self._warp_of(unwarped.start, unwarped.stop).colour(picture)
        self._lap(f"{prefix}warp")
        output = self._run(detector.run, image[:, columns])
        self._lap(f"{prefix}model")
        self.problem = CROWDED if detector.overflows(output) else self.problem
        return detector.decode(output, FAINT_SHARE * self.min_score).shifted(columns.start)

    def _in_mm(self, found: Detections, prefix: str) -> Detections:
        found = found if self._columns is None else Detections(found.boxes, found.scores @ self._columns)
        found = found.rescaled(self._size, self._window.size_mm)
        self._lap(f"{prefix}decode")
        return found

    def _run(self, network: Callable[..., T], *arguments: object) -> T:
        self.busy = True
        result = network(*arguments)
        self.busy = False
        return result
