"""The networks at work on the window: a frame's pixels in, and boxes, outlines and materials out."""

from collections.abc import Sequence

import numpy as np

from pickline.arrays import Box
from pickline.belt.follower import LookRequest
from pickline.belt.window import Window
from pickline.camera.frame import Picture
from pickline.geometry import close_up
from pickline.materials import Spellings
from pickline.timing import StageTimer
from pickline.vision.card import PIECE
from pickline.vision.detections import Detections
from pickline.vision.line_models import Models
from pickline.vision.look import Look
from pickline.vision.naming import Namer, materials_of
from pickline.vision.piece_name import Naming
from pickline.vision.predictor import CROWDED
from pickline.vision.shape import Shape
from pickline.vision.sighting import Sighting

FAINT_SHARE = 0.5
"""Of the threshold. A look counts down to this, since the other looks can bear it out."""

MIN_SCORE_ALONE = 0.5
"""A class-agnostic detector doubts a piece mostly for its neighbours. A doubtful one with none is a stain."""


class WindowDetector:
    """A line's networks, applied to its window. It serves one thread at a time."""

    def __init__(self, window: Window, models: Models, timer: StageTimer) -> None:
        self._window = window
        self._timer = timer
        self.materials: tuple[str, ...] = ()
        """Those of every detector so far, in the order of the scores in the looks."""
        self.problem: str | None = None
        self._travel_epoch = 0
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
    def min_score(self) -> float:
        return self.models.set_min_score or self.models.detector.card.min_score

    @property
    def min_score_alone(self) -> float:
        """The threshold for a piece that touches no other. One that the config sets holds for all."""
        if self.models.set_min_score or not self.models.detector.card.class_agnostic:
            return self.min_score
        return max(self.min_score, MIN_SCORE_ALONE)

    def adopt(self, models: Models) -> None:
        """Goes on with other models. Their new materials come after those that the looks so far have scores for."""
        own = models.detector.card.materials
        spellings = Spellings([*self.materials, *own])
        self.models = models
        self.materials = spellings.names
        same = [[spellings.of(material) == name for name in self.materials] for material in own]
        self._columns = None if self.materials == own else np.array(same, np.float32)
        self._warp = self._window.warp_to(models.size)
        if models.outliner:
            models.outliner.serve(self.materials)

    def look(self, request: LookRequest) -> Look:
        detector = self.models.detector
        image = self._warp.colour(request.picture)
        self._timer("warp")
        output = detector.run(image)
        self._timer("model")
        self.problem = CROWDED if detector.overflows(output) else None
        found = detector.decode(output, FAINT_SHARE * self.min_score)
        if self._columns is not None:
            found = Detections(found.boxes, found.scores @ self._columns, found.instances)
        found = found.rescaled(self.models.size, self._window.size_mm)
        self._timer("decode")
        if not request.since_last.independent:
            self._travel_epoch += 1
        return Look(
            run_id=request.run_id,
            time_s=request.time_s,
            travel_mm=request.travel_mm,
            since_last=request.since_last,
            image=image,
            size_mm=self._window.size_mm,
            detections=found,
            step_mm=request.step_mm,
            travel_epoch=self._travel_epoch,
        )

    def name(self, namer: Namer, picture: Picture, box: Box) -> Naming:
        """From the full-resolution picture. `box` is in the window's millimetres."""
        cut = self._window.warp_by(close_up(box, namer.size), namer.size)
        material, score = namer.name(cut.colour(picture))
        self._timer("name")
        return Naming(material, score)

    def has_segmented(self, look: Look) -> bool:
        """Whether outlines from this look cost no further run of the network."""
        return self.models.outliner is not None and self.models.outliner.has_segmented(look.image)

    def outline(self, sightings: Sequence[Sighting]) -> list[Shape | None]:
        if not self.models.outliner:
            return [None] * len(sightings)
        scenes = [(seen.look.image, seen.look.detections.around(seen.index, self.min_score)) for seen in sightings]
        shapes = self.models.outliner.shapes(scenes, self._window.size_mm)
        self._timer("outline")
        return shapes
