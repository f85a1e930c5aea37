"""The segmenter on the line. It sees a small window whole, and of a large one a tile around each piece."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Box, Floats, Image, Size
from pickline.sorting.shape import MOST_CLEARANCE_MM, Shape, shape_of
from pickline.vision.detections import Detections
from pickline.vision.geometry import PADDING, STRIDE, area, scaling, shared_area, shifting, warp
from pickline.vision.predictor import Predictor

TILE_MM = 160
ROOM = 1.3
"""A piece that would fill more of the tile than one part in this is shrunk to fit."""
SPILL_PX = 1.5
"""By how much a piece may overhang the detector's box."""
LEAST_FILL = 0.12
"""Of the box. With less, the segmenter has not seen what the detector has."""
MOST_TILES = 16
"""A run has a cost of its own, so a window of up to this many tiles' area costs about what three tiles do."""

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
    def __init__(
        self, segmenter: Predictor, materials: tuple[str, ...], mm_per_px: float, window: Size | None = None
    ) -> None:
        """`materials` and `mm_per_px` are the detector's, and `window` is the size of its picture."""
        self._segmenter, self._mm_per_px = segmenter, segmenter.card.mm_per_px or mm_per_px
        side = self._side = STRIDE * min(max(2, round(TILE_MM / self._mm_per_px / STRIDE)), 10)
        alike = not segmenter.card.input_size and abs(mm_per_px / self._mm_per_px - 1) < 0.02
        small = window and min(window) >= side and math.prod(window) <= MOST_TILES * side**2
        self._window = window if alike and small else None
        self.size = self._window or (side, side)
        """Of all the segmenter's pictures, since each size takes time and memory to compile."""
        self.serve(materials)

    def serve(self, materials: Sequence[str]) -> None:
        numbers = {name.casefold(): number for number, name in enumerate(self._segmenter.card.materials, 1)}
        self._numbers = [numbers.get(name.casefold(), 0) for name in materials]

    def knows(self, material: str) -> bool:
        return material.casefold() in map(str.casefold, self._segmenter.card.materials)

    def shapes(self, views: Sequence[View], size_mm: tuple[float, float]) -> list[Shape | None]:
        """Of each view's piece. `size_mm` is the window's."""
        windows: dict[int, Image] = {}
        # Each step is done for all before the next begins, while its code is in the processor's cache.
        patches = [self._segmented(image, found, size_mm, windows) for image, found in views]
        return [_shape(patch) if patch else None for patch in patches]

    def _segmented(
        self, image: Image, found: Detections, size_mm: tuple[float, float], windows: dict[int, Image]
    ) -> _Patch | None:
        """`windows` keeps the classes of the pictures that have been segmented whole, by their ids."""
        numbers = [self._numbers[scores.index(max(scores))] for scores in found.scores.tolist()]
        boxes = list(zip(found.boxes.tolist(), numbers, strict=True))
        if not numbers[0]:
            return None
        (x0, y0, x1, y1), along, across = boxes[0][0], image.shape[1] / size_mm[0], image.shape[0] / size_mm[1]
        mm_per_px = max(self._mm_per_px, ROOM * max(x1 - x0, y1 - y0) / self._side)
        if mm_per_px == self._mm_per_px and image.shape[1::-1] == self._window:
            if id(image) not in windows:
                windows[id(image)] = self._classes(image)
            return _patch(windows[id(image)], 1 / along, _moved(boxes, along, across))
        zoom = 1 / mm_per_px
        x, y = (self.size[0] - zoom * (x0 + x1)) / 2, (self.size[1] - zoom * (y0 + y1)) / 2
        tile = warp(image, shifting(x, y) @ scaling(zoom / along, zoom / across), self.size, PADDING)
        return _patch(self._classes(tile), mm_per_px, _moved(boxes, zoom, zoom, x, y))

    def _classes(self, image: Image) -> Image:
        return self._segmenter.classes_in(self._segmenter.run(image), self.size, self.size)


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
