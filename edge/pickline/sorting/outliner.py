"""The segmenter on the line. It sees one small tile around a piece, never the whole window."""

import math
from collections.abc import Sequence

import numpy as np

from pickline.arrays import Floats, Image
from pickline.sorting.shape import Shape, shape_of
from pickline.vision.detections import Detections
from pickline.vision.geometry import PADDING, STRIDE, framing, overlaps, scaling, warp
from pickline.vision.predictor import Predictor

TILE_MM = 160
ROOM = 1.3
"""A piece that would fill more of the tile than one part in this is shrunk to fit."""
SPILL_PX = 1.5
"""By how much a piece may overhang the detector's box."""
LEAST_FILL = 0.12
"""Of the box. With less, the segmenter has not seen what the detector has."""


class Outliner:
    def __init__(self, segmenter: Predictor, materials: tuple[str, ...], mm_per_px: float) -> None:
        """`materials` are the detector's, and `mm_per_px` is its scale, for a segmenter that knows none."""
        self._segmenter, self._mm_per_px = segmenter, segmenter.card.mm_per_px or mm_per_px
        self.side = STRIDE * min(max(2, round(TILE_MM / self._mm_per_px / STRIDE)), 10)
        self.serve(materials)
        self._centres = np.arange(self.side, dtype=np.float32) + 0.5

    def serve(self, materials: Sequence[str]) -> None:
        numbers = {name.casefold(): number for number, name in enumerate(self._segmenter.card.materials, 1)}
        self._classes = np.array([numbers.get(name.casefold(), 0) for name in materials])

    def knows(self, material: str) -> bool:
        return material.casefold() in map(str.casefold, self._segmenter.card.materials)

    def shape(self, image: Image, size_mm: tuple[float, float], found: Detections) -> Shape | None:
        """Of the first of the pieces `found` in a picture of this size, whose boxes are in millimetres."""
        if not self._classes[found.materials[0]]:
            return None
        box, side = found.boxes[0], self.side
        mm_per_px = max(self._mm_per_px, ROOM * float((box[2:] - box[:2]).max()) / side)
        to_tile = framing(box.tolist(), side, 1 / mm_per_px)
        to_mm = scaling(size_mm[0] / image.shape[1], size_mm[1] / image.shape[0])
        logits = self._segmenter.run(warp(image, to_tile @ to_mm, (side, side), PADDING))
        classes = self._segmenter.classes_in(logits, (side, side), (side, side))
        boxes = found.boxes / mm_per_px + np.tile(to_tile[:2, 2], 2)
        own = self._own(classes, boxes, found)
        shape = shape_of(own.view(np.uint8), ((classes > 0) & ~own & self._beyond(boxes)).view(np.uint8), mm_per_px)
        return shape if shape and shape.area_mm2 > LEAST_FILL * math.prod(box[2:] - box[:2]) else None

    def _own(self, classes: Image, boxes: Floats, found: Detections) -> Image:
        """Where boxes overlap, a pixel goes to the piece of its material, and else to the one that it is deeper in."""
        own, numbers = (classes > 0) & self._inside(boxes[0], SPILL_PX), self._classes[found.materials]
        for other in np.flatnonzero(overlaps(boxes[:1], boxes)[0])[1:].tolist():
            theirs = self._remoteness(boxes[other]) < self._remoteness(boxes[0])
            if numbers[0] != numbers[other]:
                theirs = (classes == numbers[other]) | (theirs & (classes != numbers[0]))
            own &= ~(theirs & self._inside(boxes[other], 0))
        return np.asarray(own)

    def _beyond(self, boxes: Floats) -> Image:
        """Leaves out the piece's own fringe, where it overhangs its box and is in no other."""
        fringe = self._inside(boxes[0], 3 * SPILL_PX)
        for box in boxes[1:][overlaps(np.array([[0, 0, self.side, self.side]]), boxes[1:])[0] > 0]:
            fringe &= ~self._inside(box, 0)
        return ~fringe

    def _inside(self, box: Floats, spill: float) -> Image:
        x0, y0, x1, y1 = np.clip(np.round(box + np.array([-spill, -spill, spill, spill])), 0, None).astype(int).tolist()
        inside = np.zeros((self.side, self.side), bool)
        inside[y0:y1, x0:x1] = True
        return inside

    def _remoteness(self, box: Floats) -> Floats:
        """0 at the box's centre, and 1 on the ellipse within it."""
        x0, y0, x1, y1 = box.tolist()
        along, across = ((2 * self._centres - low - high) / (high - low) for low, high in ((x0, x1), (y0, y1)))
        return np.asarray(along**2 + across[:, None] ** 2)
