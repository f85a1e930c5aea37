"""The segmenter on the line. It sees the window whole, or a tile around each piece."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2

from pickline.arrays import Box, Image, Size
from pickline.belt.looks import LOOKS_PER_PIECE
from pickline.geometry import PADDING, STRIDE, area, scaling, shared_area, shifting, warp
from pickline.materials import Spellings
from pickline.vision.detections import Detections
from pickline.vision.piece_masks import PIECE_CLASS, SPILL_PX, by_materials, by_regions, within
from pickline.vision.predictor import Predictor
from pickline.vision.shape import MOST_CLEARANCE_MM, Shape, shape_of

TILE_MM = 160
"""For a segmenter of materials, which has a scale of its own."""
AGNOSTIC_TILE_PX = 192
ROOM = 1.3
"""A piece that would fill more of the tile than one part in this is shrunk to fit."""
LEAST_FILL = 0.12
LEAST_SPAN = 0.75
"""An outline must fill the first share of the box or, as a slanting rod does, span the second of its diagonal.
Otherwise the segmenter has not seen what the detector has."""
MOST_TILES = 16
"""A run has a cost of its own, so a window of up to this many tiles' area costs about what three tiles do."""

PieceInWindow = tuple[Image, Detections]
"""The window's picture, and in millimetres the piece and then its neighbours."""


class ShapeSource(Protocol):
    """What gives a line its pieces' shapes."""

    def serve(self, materials: Sequence[str]) -> None:
        """Takes the materials in the order of the detections' scores."""

    def has_segmented(self, image: Image) -> bool:
        """Whether the pieces in this picture can be outlined without another run of a network."""

    def shapes(self, pieces: Sequence[PieceInWindow], size_mm: tuple[float, float]) -> list[Shape | None]:
        """`size_mm` is the window's. None stands for a piece that has to go by its box."""


@dataclass(frozen=True, slots=True, eq=False)
class _Patch:
    """The segmenter's result around one piece."""

    classes: Image
    """The segmenter's class for each pixel."""
    mm_per_px: float
    boxes: list[Box]
    """In its pixels. The piece's own comes first."""
    numbers: list[int]
    """The segmenter's class for each box's material."""


class Outliner:
    """A segmenter at work on the line: it gives the shapes of pieces that the detector has found."""

    def __init__(
        self, segmenter: Predictor, materials: tuple[str, ...], mm_per_px: float, window: Size | None = None
    ) -> None:
        """`materials` and `mm_per_px` are the detector's, and `window` is the size of its picture."""
        card = segmenter.card
        self._segmenter = segmenter
        self._agnostic = card.class_agnostic
        self._mm_per_px = card.mm_per_px or mm_per_px
        strides = min(max(2, round(TILE_MM / self._mm_per_px / STRIDE)), 10)
        side = AGNOSTIC_TILE_PX if self._agnostic else STRIDE * strides
        self._side = side
        alike = not card.input_size and abs(mm_per_px / self._mm_per_px - 1) < 0.02
        fits = window and (self._agnostic or min(window) >= side) and math.prod(window) <= MOST_TILES * side**2
        self._window = window if alike and fits else None
        self.size = self._window or (side, side)
        """Of all the segmenter's pictures, since each size takes time and memory to compile."""
        self._segmented_whole: deque[tuple[Image, Image]] = deque(maxlen=LOOKS_PER_PIECE)
        """The latest such pictures, each with its classes."""
        self.serve(materials)

    def serve(self, materials: Sequence[str]) -> None:
        own = map(Spellings(materials).of, self._segmenter.card.materials)
        numbers = {name: number for number, name in enumerate(own, 1)}
        self._numbers = [PIECE_CLASS if self._agnostic else numbers.get(name, 0) for name in materials]

    def has_segmented(self, image: Image) -> bool:
        return any(picture is image for picture, _ in self._segmented_whole)

    def shapes(self, pieces: Sequence[PieceInWindow], size_mm: tuple[float, float]) -> list[Shape | None]:
        # Each step is done for all before the next begins, while its code is in the processor's cache.
        patches = [self._segmented(image, found, size_mm) for image, found in pieces]
        return [self._shape(patch) if patch else None for patch in patches]

    def _segmented(self, image: Image, found: Detections, size_mm: tuple[float, float]) -> _Patch | None:
        numbers = [self._numbers[scores.index(max(scores))] for scores in found.scores.tolist()]
        if not numbers[0]:
            return None
        boxes = found.boxes.tolist()
        x0, y0, x1, y1 = boxes[0]
        along = image.shape[1] / size_mm[0]
        across = image.shape[0] / size_mm[1]
        mm_per_px = max(self._mm_per_px, ROOM * max(x1 - x0, y1 - y0) / self._side)
        # A class-agnostic segmenter has learnt pieces of every size, so none needs shrinking.
        if image.shape[1::-1] == self._window and (self._agnostic or mm_per_px == self._mm_per_px):
            return _patch(self._classes_of_window(image), 1 / along, _moved(boxes, along, across), numbers)
        zoom = 1 / mm_per_px
        x = (self.size[0] - zoom * (x0 + x1)) / 2
        y = (self.size[1] - zoom * (y0 + y1)) / 2
        tile = warp(image, shifting(x, y) @ scaling(zoom / along, zoom / across), self.size, PADDING)
        return _patch(self._classes(tile), mm_per_px, _moved(boxes, zoom, zoom, x, y), numbers)

    def _classes_of_window(self, image: Image) -> Image:
        if not self.has_segmented(image):
            self._segmented_whole.append((image, self._classes(image)))
        return next(classes for picture, classes in self._segmented_whole if picture is image)

    def _classes(self, image: Image) -> Image:
        return self._segmenter.classes_in(self._segmenter.run(image), self.size, self.size)

    def _shape(self, patch: _Patch) -> Shape | None:
        classes = patch.classes
        boxes = patch.boxes
        own = by_regions(classes, boxes) if self._agnostic else by_materials(classes, boxes, patch.numbers)
        x0, y0, x1, y1 = boxes[0]
        shape = shape_of(own, _neighbours(patch, own), patch.mm_per_px, ((x0 + x1) / 2, (y0 + y1) / 2))
        return shape if shape and _fits(shape, boxes[0], patch.mm_per_px) else None


def _moved(boxes: list[Box], along: float, across: float, x: float = 0, y: float = 0) -> list[Box]:
    return [(x0 * along + x, y0 * across + y, x1 * along + x, y1 * across + y) for x0, y0, x1, y1 in boxes]


def _patch(classes: Image, mm_per_px: float, boxes: list[Box], numbers: list[int]) -> _Patch:
    """Only what is near enough to the first box to matter."""
    rows, columns = within(boxes[0], SPILL_PX + 1 + MOST_CLEARANCE_MM / mm_per_px)
    bounds = columns.start, rows.start, columns.stop, rows.stop
    near = [0, *(index for index in range(1, len(boxes)) if shared_area(boxes[index], bounds))]
    moved = _moved([boxes[index] for index in near], 1, 1, -columns.start, -rows.start)
    return _Patch(classes[rows, columns], mm_per_px, moved, [numbers[index] for index in near])


def _neighbours(patch: _Patch, own: Image) -> Image:
    """The piece's own fringe, where it overhangs its box and is in no other, is no neighbour."""
    others = cv2.threshold(patch.classes, 0, 1, cv2.THRESH_BINARY)[1]
    places = [within(box, 0) for box in patch.boxes[1:]]
    theirs = [others[place] - own[place] for place in places]
    others[within(patch.boxes[0], 3 * SPILL_PX)] = 0
    for place, pixels in zip(places, theirs, strict=True):
        others[place] = pixels
    return others


def _fits(shape: Shape, box: Box, mm_per_px: float) -> bool:
    if shape.area_mm2 > LEAST_FILL * area(box) * mm_per_px**2:
        return True
    xs, ys = zip(*shape.outline_mm or [(0, 0)], strict=True)
    span_mm = math.hypot(max(xs) - min(xs), max(ys) - min(ys))
    return span_mm >= LEAST_SPAN * math.hypot(box[2] - box[0], box[3] - box[1]) * mm_per_px
