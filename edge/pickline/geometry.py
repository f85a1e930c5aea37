"""The one way from a picture to a model's input, for training, photos and the line alike.

Coordinates are continuous: a picture's top left corner is (0, 0), and its first pixel's centre (0.5, 0.5).
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Box, Floats, Image, Size
from pickline.camera.frame import Picture

STRIDE = 32
PADDING = 114


def scaling(x: float, y: float) -> Floats:
    return np.diag([x, y, 1.0])


def shifting(x: float, y: float) -> Floats:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def turning(radians: float) -> Floats:
    cos, sin = math.cos(radians), math.sin(radians)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def framing(box: Sequence[float], side: int, zoom: float) -> Floats:
    """Takes the middle of a box to the middle of a square."""
    x0, y0, x1, y1 = box
    return np.array([[zoom, 0, (side - zoom * (x0 + x1)) / 2], [0, zoom, (side - zoom * (y0 + y1)) / 2], [0, 0, 1]])


def close_up(box: Sequence[float], size: Size) -> Floats:
    """Takes a square around a box, with a margin, to a picture of this size: how a classifier sees a piece."""
    return scaling(*size) @ framing(box, 1, 1 / (1.2 * max(box[2] - box[0], box[3] - box[1], 1)))


def project(matrix: Floats, points: Floats) -> Floats:
    """Takes (n, 2) points through a 3x3 matrix."""
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return np.asarray(moved[:, :2] / moved[:, 2:])


def corners(x0: float, y0: float, x1: float, y1: float) -> Floats:
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], np.float64)


def bounds(points: Floats) -> Floats:
    """The box x0, y0, x1, y1 around (n, 2) points."""
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def overlaps(boxes: Floats, others: Floats) -> Floats:
    """The area that each of (n, 4) boxes shares with each of (m, 4) others."""
    lengths = np.minimum(boxes[:, 2:3], others[:, 2]) - np.maximum(boxes[:, 0:1], others[:, 0])
    widths = np.minimum(boxes[:, 3:4], others[:, 3]) - np.maximum(boxes[:, 1:2], others[:, 1])
    return np.asarray(np.maximum(lengths, 0) * np.maximum(widths, 0))


def areas(boxes: Floats) -> Floats:
    return np.asarray((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]))


def ious(boxes: Floats, others: Floats) -> Floats:
    shared = overlaps(boxes, others)
    return np.asarray(shared / (areas(boxes)[:, None] + areas(others) - shared + 1e-9))


def area(box: Box) -> float:
    """This and the next two are for a look's few boxes, where a call into numpy costs more than the sums."""
    return (box[2] - box[0]) * (box[3] - box[1])


def shared_area(box: Box, other: Box) -> float:
    if box[0] >= other[2] or other[0] >= box[2] or box[1] >= other[3] or other[1] >= box[3]:
        return 0
    return (min(box[2], other[2]) - max(box[0], other[0])) * (min(box[3], other[3]) - max(box[1], other[1]))


def iou(box: Box, other: Box) -> float:
    shared = shared_area(box, other)
    return shared and shared / (area(box) + area(other) - shared)


def best_pairs(likeness: Floats, least: float) -> dict[int, int]:
    """Row for column, of those that are at least this alike."""
    rows, columns = np.nonzero(likeness >= least)
    return best_of(zip(likeness[rows, columns].tolist(), rows.tolist(), columns.tolist(), strict=True))


def best_of(candidates: Iterable[tuple[float, int, int]]) -> dict[int, int]:
    """Row for column, from (likeness, row, column), best first. Pieces lie apart, so this is as good as optimal."""
    pairs: dict[int, int] = {}
    taken = set()
    for _, row, column in sorted(candidates, key=lambda candidate: -candidate[0]):
        if column not in pairs and row not in taken:
            pairs[column] = row
            taken.add(row)
    return pairs


def scaled(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def padded(size: Size) -> Size:
    """The smallest input that holds a picture of this size."""
    return -(-size[0] // STRIDE) * STRIDE, -(-size[1] // STRIDE) * STRIDE


def pad(image: Image, size: Size) -> Image:
    """Pads at the right and the bottom, so that coordinates stay as they are."""
    below, right = size[1] - image.shape[0], size[0] - image.shape[1]
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(PADDING,) * 3)


@dataclass(frozen=True, slots=True)
class PlaneWarp:
    """A warp worked out for planes of one size. It reads only the pixels that it needs."""

    region: tuple[slice, slice]
    halvings: int
    inverse: Floats
    size: Size
    turned: bool
    """Reading down a picture's columns is slow, so a quarter turn is made afterwards, as a transposition."""

    @classmethod
    def of(cls, source: Size, matrix: Floats, size: Size) -> "PlaneWarp":
        """`matrix` takes the source's coordinates to the result's."""
        # A piece's tile needs a warp of its own, and on so few numbers numpy is slow.
        rows = cv2.invert(np.asarray(matrix, np.float64))[1].tolist()
        (a, b, c), (d, e, f), (g, h, i) = rows
        outline = [
            ((a * x + b * y + c) / (g * x + h * y + i), (d * x + e * y + f) / (g * x + h * y + i))
            for x, y in ((0, 0), (size[0], 0), size, (0, size[1]))
        ]
        # Bilinear sampling skips pixels once it shrinks by 2 or more, so such steps are averaged first.
        shrink = min(*(math.dist(outline[n], outline[n - 3]) / size[n % 2] for n in range(4)), *source)
        halvings = max(0, math.floor(math.log2(shrink) + 1e-6))
        step, (xs, ys) = 2**halvings, zip(*outline, strict=True)
        columns, lines = _span(xs, step, source[0]), _span(ys, step, source[1])
        # OpenCV counts from pixels' centres.
        depth = [g, h, i + (g + h) / 2]
        inverse = [
            [(each / step - (span.start / step + 0.5) * w) / depth[2] for each, w in zip(row, depth, strict=True)]
            for row, span in (((a, b, c + (a + b) / 2), columns), ((d, e, f + (d + e) / 2), lines))
        ] + [[w / depth[2] for w in depth]]
        if abs(inverse[1][0]) > abs(inverse[0][0]):
            return cls((lines, columns), halvings, np.array([(y, x, w) for x, y, w in inverse]), size[::-1], True)
        return cls((lines, columns), halvings, np.array(inverse), size, False)

    def __call__(self, plane: Image, outside: int | None = None) -> Image:
        """Beyond the source's edge the result is `outside`, or else the edge repeated."""
        plane = plane[self.region]
        for _ in range(self.halvings):
            plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
        fill = (outside or 0,) * 4
        if abs(self.inverse[2, 0]) + abs(self.inverse[2, 1]) < 1e-9:
            plane = cv2.warpAffine(plane, self.inverse[:2], self.size, None, flags, border, fill)
        else:
            plane = cv2.warpPerspective(plane, self.inverse, self.size, None, flags, border, fill)
        return cv2.transpose(plane) if self.turned else plane


def _span(places: Sequence[float], step: int, length: int) -> slice:
    """The whole steps of a source's side that these places need."""
    limit = length // step
    start, stop = math.floor(min(places) / step) - 1, math.ceil(max(places) / step) + 1
    return slice(min(max(start, 0), limit - 1) * step, min(max(stop, 1), limit) * step)


def warp(image: Image, matrix: Floats, size: Size, outside: int | None = None) -> Image:
    return PlaneWarp.of((image.shape[1], image.shape[0]), matrix, size)(image, outside)


def resize(image: Image, size: Size) -> Image:
    return warp(image, scaling(size[0] / image.shape[1], size[1] / image.shape[0]), size)


def cut_close_up(image: Image, box: Sequence[float], size: Size) -> Image:
    return warp(image, close_up(box, size), size)


class Warp:
    """A fixed warp of a camera's pictures. Colour is converted last, when the pixels are fewest."""

    def __init__(self, source: Size, matrix: Floats, size: Size) -> None:
        self._source, self._matrix, self.size = source, matrix, size
        self._by_shape: dict[tuple[int, ...], PlaneWarp] = {}

    def colour(self, picture: Picture) -> Image:
        planes = [self._plane(plane) for plane in picture.planes]
        return planes[0] if picture.to_bgr is None else cv2.transform(cv2.merge(planes), picture.to_bgr)

    def grey(self, picture: Picture) -> Image:
        plane = self._plane(picture.planes[0])
        return plane if plane.ndim == 2 else cv2.cvtColor(plane, cv2.COLOR_BGR2GRAY)

    def _plane(self, plane: Image) -> Image:
        if plane.shape not in self._by_shape:
            height, width = plane.shape[:2]
            to_full = scaling(round(self._source[0] / width), round(self._source[1] / height))
            self._by_shape[plane.shape] = PlaneWarp.of((width, height), self._matrix @ to_full, self.size)
        return self._by_shape[plane.shape](plane)
