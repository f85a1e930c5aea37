"""Finds, outlines and names the pieces in one photo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from pickline.arrays import Box, Floats, Image
from pickline.datasets.labels import Label
from pickline.datasets.masks import label_iou
from pickline.geometry import area, bounds, cut_close_up
from pickline.vision.card import PIECE
from pickline.vision.detections import Detections
from pickline.vision.naming import NO_PIECE, Namer
from pickline.vision.predictor import Predictor

SAME_OUTLINE_IOU = 0.7
"""Two boxes whose outlines agree this well show one piece."""
ALL = ("box", "outline", "material")


class BoxOutliner(Protocol):
    """What draws the outline of the piece in a box."""

    def outlines(self, image: Image, boxes: Sequence[Box]) -> list[list[Floats]]: ...


class PieceNamer(Protocol):
    """What gives each outlined piece a material, and the probability of that."""

    def names(self, image: Image, pieces: Sequence[Label]) -> list[tuple[str, float]]: ...


@dataclass(frozen=True, slots=True)
class ExamplesNamer:
    """A namer that goes by examples, as a line does."""

    namer: Namer

    def names(self, image: Image, pieces: Sequence[Label]) -> list[tuple[str, float]]:
        return [self.namer.name(cut_close_up(image, piece.box, self.namer.size)) for piece in pieces]


@dataclass(frozen=True, slots=True)
class OneMaterial:
    """A namer for photos that are known to show one material."""

    material: str

    def names(self, image: Image, pieces: Sequence[Label]) -> list[tuple[str, float]]:
        return [(self.material, 1.0)] * len(pieces)


@dataclass(frozen=True, slots=True)
class Labeller:
    """A detector that finds the pieces, and an outliner that draws them."""

    detector: Predictor
    outliner: BoxOutliner
    min_score: float | None = None

    def label(self, image: Image, namer: PieceNamer) -> list[Label]:
        """Every piece, the largest first, so that a small one is drawn on top of what it lies on."""
        pieces = self._outlined(image, self._found(image))
        pieces.sort(key=lambda piece: area(piece.box), reverse=True)
        named = zip(pieces, namer.names(image, pieces), strict=True)
        return [replace(piece, material=name, score=score) for piece, (name, score) in named if name != NO_PIECE]

    def outline(self, image: Image, labels: Sequence[Label]) -> list[Label]:
        """The same labels, each with an outline. Their names, their boxes and the outlines they have are kept."""
        boxed = [label for label in labels if not label.polygons]
        drawn = dict(zip(boxed, self.outliner.outlines(image, [label.box for label in boxed]), strict=True))
        return [_with_outline(label, drawn[label]) if drawn.get(label) else label for label in labels]

    def _found(self, image: Image) -> list[Box]:
        """The surest first."""
        if self.detector.card.task == "instances":
            instances = self.detector.instances_photo(image, self.min_score)
            found = Detections.of_instances(instances, len(self.detector.card.materials))
        else:
            found = self.detector.detect_photo(image, self.min_score)
        return [tuple(box) for box in found.boxes[np.argsort(-found.best_scores)].tolist()]

    def _outlined(self, image: Image, boxes: list[Box]) -> list[Label]:
        pieces: list[Label] = []
        for polygons in filter(None, self.outliner.outlines(image, boxes)):
            box = tuple(bounds(np.vstack(polygons)).tolist())
            piece = Label(PIECE, box, tuple(polygons), model_labelled=ALL)
            if all(label_iou(piece, other) < SAME_OUTLINE_IOU for other in pieces):
                pieces.append(piece)
        return pieces


def _with_outline(label: Label, polygons: list[Floats]) -> Label:
    return replace(label, polygons=tuple(polygons), model_labelled=(*label.model_labelled, "outline"))
