"""The networks at work on the window: a frame's pixels in, and boxes, outlines and materials out."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from pickline.arrays import Image
from pickline.belt.looks import Look
from pickline.belt.window import Window
from pickline.camera.frame import Picture
from pickline.geometry import close_up
from pickline.materials import Spellings
from pickline.timing import StageTimer
from pickline.tracking.sighting import Sighting
from pickline.tracking.views import Naming, View
from pickline.vision.card import PIECE
from pickline.vision.detections import Detections
from pickline.vision.line_models import Models
from pickline.vision.naming import Namer, materials_of
from pickline.vision.predictor import CROWDED
from pickline.vision.shape import Shape

FAINT_SHARE = 0.5
"""Of the threshold. A look counts down to this, since the other looks can bear it out."""

MIN_SCORE_ALONE = 0.5
"""A class-agnostic detector doubts a piece mostly for its neighbours. A doubtful one with none is a stain."""

T = TypeVar("T")


class WindowDetector:
    """Runs a line's networks."""

    def __init__(self, window: Window, models: Models, timer: StageTimer) -> None:
        self._window, self._timer = window, timer
        self.materials: tuple[str, ...] = ()
        """Those of every detector so far, in the order of the scores in the looks."""
        self.problem: str | None = None
        self.busy = False
        """Whether a network is running, for a watchdog's thread."""
        self.adopt(models)

    @property
    def namers(self) -> Sequence[Namer]:
        return self.models.namers

    @property
    def known_materials(self) -> list[str]:
        """The detectors' materials, and the embedder's in place of `piece`."""
        embedders = [namer for namer in self.namers if namer.renames(PIECE)]
        return [name for name in materials_of(self.materials, embedders) if name != PIECE]

    @property
    def min_score_alone(self) -> float:
        """The threshold for a piece that touches no other. One that the config sets holds for all."""
        if self.models.set_min_score or not self.models.detector.card.class_agnostic:
            return self.min_score
        return max(self.min_score, MIN_SCORE_ALONE)

    def adopt(self, models: Models) -> None:
        """Another model may only add materials, at the end."""
        card = models.detector.card
        spellings = Spellings([*self.materials, *card.materials])
        self.models, self.min_score = models, models.set_min_score or card.min_score
        self.materials = spellings.names
        same = [[spellings.of(own) == name for name in self.materials] for own in card.materials]
        self._columns = None if self.materials == card.materials else np.array(same, np.float32)
        self._warp = self._window.warp_to(models.size)
        if models.outliner:
            models.outliner.serve(self.materials)

    def look(self, picture: Picture) -> tuple[Image, Detections]:
        """The window's picture, and its boxes in millimetres."""
        detector = self.models.detector
        image = self._warp.colour(picture)
        self._timer("warp")
        output = self._run(detector.run, image)
        self._timer("model")
        self.problem = CROWDED if detector.overflows(output) else None
        found = detector.decode(output, FAINT_SHARE * self.min_score)
        if self._columns is not None:
            found = Detections(found.boxes, found.scores @ self._columns)
        found = found.rescaled(self.models.size, self._window.size_mm)
        self._timer("decode")
        return image, found

    def name(self, namer: Namer, view: View) -> Naming:
        cut = self._window.warp_by(close_up(view.sighting.box, namer.size), namer.size)
        material, score = self._run(namer.name, cut.colour(view.picture))
        self._timer("name")
        return Naming(material, score)

    def has_segmented(self, look: Look) -> bool:
        return self.models.outliner is not None and self.models.outliner.has_segmented(look.image)

    def outline(self, sightings: Sequence[Sighting]) -> list[Shape | None]:
        if not self.models.outliner:
            return [None] * len(sightings)
        views = [(s.look.image, s.look.detections.around(s.index, self.min_score)) for s in sightings]
        shapes = self._run(self.models.outliner.shapes, views, self._window.size_mm)
        self._timer("outline")
        return shapes

    def _run(self, network: Callable[..., T], *arguments: object) -> T:
        self.busy = True
        result = network(*arguments)
        self.busy = False
        return result
