"""An instance model on the line, where it is both the detector and the source of the outlines."""

import math
from collections.abc import Sequence

import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.geometry import shared_area
from pickline.vision.detections import Detections
from pickline.vision.outliner import PieceInWindow
from pickline.vision.predictor import Predictor
from pickline.vision.shape import MOST_CLEARANCE_MM, Shape, shape_of


class InstanceDetector(Predictor):
    """A detector made of an instance model, for pictures of one size. Its detections carry their masks."""

    def __init__(self, network: Predictor, size: Size) -> None:
        self.card = network.card
        self._network = network
        self._size = size

    def run(self, image: Image) -> Floats:
        return self._network.run(image)

    def decode(self, output: Floats, min_score: float | None = None) -> Detections:
        instances = self._network.decode_instances(output, self._size, self._threshold(min_score))
        return Detections.of_instances(instances, len(self.card.materials))


class InstanceOutliner:
    """An outliner that runs no network: a piece's shape is that of the mask or oriented box found with it."""

    def serve(self, materials: Sequence[str]) -> None:
        """It outlines every material."""

    def has_segmented(self, image: Image) -> bool:
        return True

    def shapes(self, pieces: Sequence[PieceInWindow], size_mm: tuple[float, float]) -> list[Shape | None]:
        return [_shape(found, size_mm[0] / image.shape[1]) for image, found in pieces]


def _shape(found: Detections, mm_per_px: float) -> Shape | None:
    # A look may be from the detector that the line had before this one.
    if found.instances is None:
        return None
    piece, *neighbours = found.instances
    margin = math.ceil(MOST_CLEARANCE_MM / mm_per_px) + 2
    x0, y0, x1, y1 = piece.box
    region = (x0 - margin, y0 - margin, x1 + margin, y1 + margin)
    own = piece.mask_within(region)
    others = np.zeros_like(own)
    for neighbour in neighbours:
        if shared_area(neighbour.box, region):
            others |= neighbour.mask_within(region)
    others[own > 0] = 0
    centre_px = found.boxes[0].reshape(2, 2).mean(axis=0) / mm_per_px - region[:2]
    return shape_of(own, others, mm_per_px, (float(centre_px[0]), float(centre_px[1])))
