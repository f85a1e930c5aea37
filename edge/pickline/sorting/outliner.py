"""The segmenter on the line. It sees a small tile around a piece, or the whole window if that serves several."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Box, Floats, Image
from pickline.sorting.shape import MOST_CLEARANCE_MM, Shape, shape_of
from pickline.vision.detections import Detections
from pickline.vision.geometry import PADDING, STRIDE, area, framing, shared_area, warp
from pickline.vision.predictor import Predictor

TILE_MM = 160
ROOM = 1.3
"""A piece that would fill more of the tile than one part in this is shrunk to fit."""
SPILL_PX = 1.5
"""By how much a piece may overhang the detector's box."""
LEAST_FILL = 0.12
"""Of the box. With less, the segmenter has not seen what the detector has."""
WINDOW_FROM = 1 / 5
"""A run costs something however small it is, so tiles that cover this share of the window cost more than it does."""

Place = tuple[slice, slice]
View = tuple[Image, Detections]
"""The window's picture, and in millimetres the piece and then its neighbours."""


@dataclass(frozen=True, slots=True, eq=False)
class _Patch:
    classes: Image
    """The segmenter's number for each pixel's material."""
    mm_per_px: float
    boxes: list[tuple[Box, int]]
    """In its pixels, each with the number of its material. The piece's own comes first."""


class Outliner:
    def __init__(self, segmenter: Predictor, materials: tuple[str, ...], mm_per_px: float) -> None:
        """`materials` are the detector's, and `mm_per_px` is its scale, for a segmenter that knows none."""
        self._segmenter, self._mm_per_px = segmenter, segmenter.card.mm_per_px or mm_per_px
        self.side = STRIDE * min(max(2, round(TILE_MM / self._mm_per_px / STRIDE)), 10)
        self.serve(materials)
        self.takes_window = False
        """Set it once the segmenter is ready for the window's picture, which is at its own scale."""

    def serve(self, materials: Sequence[str]) -> None:
        numbers = {name.casefold(): number for number, name in enumerate(self._segmenter.card.materials, 1)}
        self._numbers = [numbers.get(name.casefold(), 0) for name in materials]

    def knows(self, material: str) -> bool:
        return material.casefold() in map(str.casefold, self._segmenter.card.materials)

    def suits(self, mm_per_px: float) -> bool:
        """Whether the segmenter could take a whole picture at this scale."""
        return not self._segmenter.card.input_size and abs(mm_per_px / self._mm_per_px - 1) < 0.02

    def shapes(self, views: Sequence[View], size_mm: tuple[float, float]) -> list[Shape | None]:
        """Of each view's piece. `size_mm` is the window's."""
        window = max((image for image, _ in views), key=lambda image: sum(image is other for other, _ in views))
        size, along, across = window.shape[1::-1], window.shape[1] / size_mm[0], window.shape[0] / size_mm[1]
        boxes = [self._boxes(found) for _, found in views]
        small = [
            image is window and self._scale_for(each[0][0]) == self._mm_per_px
            for (image, _), each in zip(views, boxes, strict=True)
        ]
        classes = None
        if self.takes_window and self.suits(1 / along) and sum(small) * self.side**2 > WINDOW_FROM * size[0] * size[1]:
            classes = self._segmenter.classes_in(self._segmenter.run(window), size, size)
        patches = [
            each[0][1]
            and (
                _patch(classes, 1 / along, _moved(each, along, across))
                if classes is not None and fits
                else self._tile(image, size_mm, each)
            )
            for (image, _), each, fits in zip(views, boxes, small, strict=True)
        ]
        return [_shape(patch) if patch else None for patch in patches]

    def _boxes(self, found: Detections) -> list[tuple[Box, int]]:
        numbers = (self._numbers[scores.index(max(scores))] for scores in found.scores.tolist())
        return list(zip(found.boxes.tolist(), numbers, strict=True))

    def _scale_for(self, box: Box) -> float:
        return max(self._mm_per_px, ROOM * max(box[2] - box[0], box[3] - box[1]) / self.side)

    def _tile(self, image: Image, size_mm: tuple[float, float], boxes: list[tuple[Box, int]]) -> _Patch:
        size, mm_per_px = (self.side, self.side), self._scale_for(boxes[0][0])
        to_tile = framing(boxes[0][0], self.side, zoom := 1 / mm_per_px)
        tile = warp(image, to_tile * (size_mm[0] / image.shape[1], size_mm[1] / image.shape[0], 1), size, PADDING)
        classes = self._segmenter.classes_in(self._segmenter.run(tile), size, size)
        return _patch(classes, mm_per_px, _moved(boxes, zoom, zoom, *to_tile[:2, 2].tolist()))


def _moved(
    boxes: list[tuple[Box, int]], along: float, across: float, x: float = 0, y: float = 0
) -> list[tuple[Box, int]]:
    return [((b[0] * along + x, b[1] * across + y, b[2] * along + x, b[3] * across + y), number) for b, number in boxes]


def _patch(classes: Image, mm_per_px: float, boxes: list[tuple[Box, int]]) -> _Patch:
    """Only what is near enough to the first box to matter."""
    rows, columns = place = _within(boxes[0][0], SPILL_PX + 1 + MOST_CLEARANCE_MM / mm_per_px)
    near = [each for each in boxes[1:] if shared_area(each[0], (columns.start, rows.start, columns.stop, rows.stop))]
    return _Patch(classes[place], mm_per_px, _moved([boxes[0], *near], 1, 1, -columns.start, -rows.start))


def _shape(patch: _Patch) -> Shape | None:
    others = cv2.threshold(patch.classes, 0, 1, cv2.THRESH_BINARY)[1]
    own, (box, _) = _own(patch, others), patch.boxes[0]
    # The piece's own fringe, where it overhangs its box and is in no other, is no neighbour.
    theirs = [(place := _within(other, 0), others[place] - own[place]) for other, _ in patch.boxes[1:]]
    others[_within(box, 3 * SPILL_PX)] = 0
    for place, pixels in theirs:
        others[place] = pixels
    shape = shape_of(own, others, patch.mm_per_px, ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2))
    return shape if shape and shape.area_mm2 > LEAST_FILL * area(box) * patch.mm_per_px**2 else None


def _own(patch: _Patch, covered: Image) -> Image:
    """Where boxes overlap, a pixel goes to the piece of its material, and else to the one that it is deeper in."""
    (box, number), own = patch.boxes[0], np.zeros(covered.shape, np.uint8)
    place = _within(box, SPILL_PX)
    own[place] = covered[place]
    for other, its_number in patch.boxes[1:]:
        if shared_area(box, other):
            classes = patch.classes[place := _within(other, 0)]
            xs, ys = (
                np.arange(length) + (side.start + 0.5)
                for length, side in zip(classes.shape[::-1], place[::-1], strict=True)
            )
            theirs = _remoteness(other, xs, ys) < _remoteness(box, xs, ys)
            if number != its_number:
                theirs = (classes == its_number) | (theirs & (classes != number))
            own[place][theirs] = 0
    return own


def _remoteness(box: Box, xs: Floats, ys: Floats) -> Floats:
    """0 at the box's centre, and 1 on the ellipse within it."""
    x0, y0, x1, y1 = box
    along, across = (xs - (x0 + x1) / 2) * (2 / (x1 - x0)), (ys - (y0 + y1) / 2) * (2 / (y1 - y0))
    return np.asarray(along**2 + across[:, None] ** 2)


def _within(box: Box, spill: float) -> Place:
    x0, y0, x1, y1 = box
    return slice(max(round(y0 - spill), 0), round(y1 + spill)), slice(max(round(x0 - spill), 0), round(x1 + spill))
