"""The networks at work on the window: a frame's pixels in, and boxes, outlines and materials out."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from pickline.arrays import Image
from pickline.belt.looks import Look
from pickline.belt.window import Window
from pickline.camera.frame import Picture
from pickline.daemon.eyes import Eyes
from pickline.daemon.lap import Lap
from pickline.sorting.shape import Shape
from pickline.sorting.sighting import Sighting
from pickline.sorting.views import Naming, View
from pickline.vision.card import PIECE
from pickline.vision.detections import Detections
from pickline.vision.geometry import close_up
from pickline.vision.naming import Namer, materials_of
from pickline.vision.predictor import CROWDED

FAINT_SHARE = 0.5
"""Of the threshold. A look counts down to this, since the other looks can bear it out."""

MIN_SCORE_ALONE = 0.5
"""A class-agnostic detector doubts a piece mostly for its neighbours. A doubtful one with none is a stain."""

T = TypeVar("T")


class Looker:
    """Runs a line's networks."""

    def __init__(self, window: Window, eyes: Eyes, min_score: float | None, lap: Lap) -> None:
        self._window, self._set_score, self._lap = window, min_score, lap
        self.materials: tuple[str, ...] = ()
        """Those of every detector so far, in the order of the scores in the looks."""
        self.problem: str | None = None
        self.busy = False
        """Whether a network is running, for a watchdog's thread."""
        self.adopt(eyes)

    @property
    def namers(self) -> Sequence[Namer]:
        return self.eyes.namers

    @property
    def known_materials(self) -> list[str]:
        """The detectors' materials, and the embedder's in place of `piece`."""
        embedders = [namer for namer in self.namers if namer.renames(PIECE)]
        return [name for name in materials_of(self.materials, embedders) if name != PIECE]

    @property
    def min_score_alone(self) -> float:
        """The threshold for a piece that touches no other. One that the config sets holds for all."""
        if self._set_score or not self.eyes.detector.card.class_agnostic:
            return self.min_score
        return max(self.min_score, MIN_SCORE_ALONE)

    def adopt(self, eyes: Eyes) -> None:
        """Another model may only add materials, at the end."""
        card, known = eyes.detector.card, [name.casefold() for name in self.materials]
        self.eyes, self.min_score = eyes, self._set_score or card.min_score
        self.materials += tuple(name for name in card.materials if name.casefold() not in known)
        same = [[own.casefold() == name.casefold() for name in self.materials] for own in card.materials]
        self._columns = None if self.materials == card.materials else np.array(same, np.float32)
        self._warp = self._window.warp_to(eyes.size)
        if eyes.outliner:
            eyes.outliner.serve(self.materials)

    def look(self, picture: Picture) -> tuple[Image, Detections]:
        """The window's picture, and its boxes in millimetres."""
        detector = self.eyes.detector
        image = self._warp.colour(picture)
        self._lap("warp")
        output = self._run(detector.run, image)
        self._lap("model")
        self.problem = CROWDED if detector.overflows(output) else None
        found = detector.decode(output, FAINT_SHARE * self.min_score)
        if self._columns is not None:
            found = Detections(found.boxes, found.scores @ self._columns)
        found = found.rescaled(self.eyes.size, self._window.size_mm)
        self._lap("decode")
        return image, found

    def name(self, namer: Namer, view: View) -> Naming:
        cut = self._window.warp_by(close_up(view.sighting.box, namer.size), namer.size)
        material, score = self._run(namer.name, cut.colour(view.picture))
        self._lap("name")
        return Naming(material, score)

    def has_segmented(self, look: Look) -> bool:
        return self.eyes.outliner is not None and self.eyes.outliner.has_segmented(look.image)

    def outline(self, sightings: Sequence[Sighting]) -> list[Shape | None]:
        if not self.eyes.outliner:
            return [None] * len(sightings)
        views = [(s.look.image, s.look.detections.around(s.index, self.min_score)) for s in sightings]
        shapes = self._run(self.eyes.outliner.shapes, views, self._window.size_mm)
        self._lap("outline")
        return shapes

    def _run(self, network: Callable[..., T], *arguments: object) -> T:
        self.busy = True
        result = network(*arguments)
        self.busy = False
        return result
