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
    return np.array([[x, 0, 0], [0, y, 0], [0, 0, 1.0]])


def shifting(x: float, y: float) -> Floats:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def turning(radians: float) -> Floats:
    cos = math.cos(radians)
    sin = math.sin(radians)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def framing(box: Sequence[float], side: int, zoom: float) -> Floats:
    """Takes the middle of a box to the middle of a square."""
    x0, y0, x1, y1 = box
    return np.array([[zoom, 0, (side - zoom * (x0 + x1)) / 2], [0, zoom, (side - zoom * (y0 + y1)) / 2], [0, 0, 1]])


def close_up(box: Sequence[float], size: Size) -> Floats:
    """Takes a square around a box, with a margin, to a picture of this size: how a classifier sees a piece."""
    long_side = max(box[2] - box[0], box[3] - box[1], 1)
    return scaling(*size) @ framing(box, 1, 1 / (1.2 * long_side))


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


def best_pairs(similarity: Floats, least: float) -> dict[int, int]:
    """Row for column, of those that are at least this similar."""
    rows, columns = np.nonzero(similarity >= least)
    return best_of(zip(similarity[rows, columns].tolist(), rows.tolist(), columns.tolist(), strict=True))


def best_of(candidates: Iterable[tuple[float, int, int]]) -> dict[int, int]:
    """Row for column, from (similarity, row, column), best first. Pieces lie apart, so greedy matching will do."""
    pairs: dict[int, int] = {}
    taken = set()
    for _, row, column in sorted(candidates, key=lambda candidate: -candidate[0]):
        if column not in pairs and row not in taken:
            pairs[column] = row
            taken.add(row)
    return pairs


def size_of(image: Image) -> Size:
    return image.shape[1], image.shape[0]


def scaled(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def padded(size: Size) -> Size:
    """The smallest input that holds a picture of this size."""
    return -(-size[0] // STRIDE) * STRIDE, -(-size[1] // STRIDE) * STRIDE


def pad(image: Image, size: Size) -> Image:
    """Pads at the right and the bottom, so that coordinates stay as they are."""
    below = size[1] - image.shape[0]
    right = size[0] - image.shape[1]
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_CONSTANT, value=(PADDING,) * 3)


@dataclass(frozen=True, slots=True)
class Downsampler:
    """The first step of a warp: it cuts out the pixels that are needed, and halves them as often as it may.

    Bilinear sampling skips pixels once it shrinks by 2 or more, so such steps are averaged first.
    """

    rows: slice
    columns: slice
    halvings: int

    @classmethod
    def of(cls, source: Size, needed: Box, shrink: float) -> "Downsampler":
        """`needed` is in the source's pixels, and the whole warp shrinks it by at least the factor `shrink`."""
        halvings = max(0, math.floor(math.log2(min(shrink, *source)) + 1e-6))
        x0, y0, x1, y1 = needed
        return cls(_span(y0, y1, 2**halvings, source[1]), _span(x0, x1, 2**halvings, source[0]), halvings)

    @property
    def step(self) -> int:
        """The source's pixels along the side of one of the result's."""
        return 1 << self.halvings

    def indices(self, points: Floats) -> Floats:
        """Where points of the source lie in the result, counted from pixels' centres as OpenCV does."""
        return np.asarray((points - (self.columns.start, self.rows.start)) / self.step - 0.5)

    def __call__(self, plane: Image) -> Image:
        plane = plane[self.rows, self.columns]
        for _ in range(self.halvings):
            plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return plane


def _span(low: float, high: float, step: int, length: int) -> slice:
    """The whole steps of a source's side that are needed to sample it from `low` to `high`."""
    steps = length // step
    start = min(max(math.floor(low / step) - 1, 0), steps - 1)
    stop = min(max(math.ceil(high / step) + 1, 1), steps)
    return slice(start * step, stop * step)


@dataclass(frozen=True, slots=True)
class PlaneWarp:
    """A warp worked out for planes of one size. It reads only the pixels that it needs."""

    downsampler: Downsampler
    inverse: Floats
    size: Size
    turned: bool
    """Reading down a picture's columns is slow, so a quarter turn is made afterwards, as a transposition."""

    @classmethod
    def of(cls, source: Size, matrix: Floats, size: Size) -> "PlaneWarp":
        """`matrix` takes the source's coordinates to the result's."""
        # A piece's tile needs a warp of its own, and on so few numbers lists are faster than numpy.
        to_source = cv2.invert(np.asarray(matrix, np.float64))[1].tolist()
        downsampler = _downsampler_for(source, to_source, size)
        inverse = _between_indices(to_source, downsampler)
        if abs(inverse[1][0]) > abs(inverse[0][0]):
            transposed = [(y, x, w) for x, y, w in inverse]
            return cls(downsampler, np.array(transposed), size[::-1], turned=True)
        return cls(downsampler, np.array(inverse), size, turned=False)

    def __call__(self, plane: Image, outside: int | None = None) -> Image:
        """Beyond the source's edge the result is `outside`, or else the edge repeated."""
        plane = self.downsampler(plane)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
        fill = (outside or 0,) * 4
        if abs(self.inverse[2, 0]) + abs(self.inverse[2, 1]) < 1e-9:
            plane = cv2.warpAffine(plane, self.inverse[:2], self.size, None, flags, border, fill)
        else:
            plane = cv2.warpPerspective(plane, self.inverse, self.size, None, flags, border, fill)
        return cv2.transpose(plane) if self.turned else plane


def _downsampler_for(source: Size, to_source: list[list[float]], size: Size) -> Downsampler:
    (a, b, c), (d, e, f), (g, h, i) = to_source
    outline = []
    for x, y in ((0, 0), (size[0], 0), size, (0, size[1])):
        depth = g * x + h * y + i
        outline.append(((a * x + b * y + c) / depth, (d * x + e * y + f) / depth))
    shrink = min(math.dist(outline[side], outline[(side + 1) % 4]) / size[side % 2] for side in range(4))
    xs, ys = zip(*outline, strict=True)
    return Downsampler.of(source, (min(xs), min(ys), max(xs), max(ys)), shrink)


def _between_indices(to_source: list[list[float]], downsampler: Downsampler) -> list[list[float]]:
    """The matrix from the result's pixels to the downsampled ones, both counted from their centres."""
    across, down, depth = ([x, y, w + (x + y) / 2] for x, y, w in to_source)
    step = downsampler.step
    rows = []
    for row, span in ((across, downsampler.columns), (down, downsampler.rows)):
        offset = span.start / step + 0.5
        rows.append([(each / step - offset * w) / depth[2] for each, w in zip(row, depth, strict=True)])
    rows.append([w / depth[2] for w in depth])
    return rows


def warp(image: Image, matrix: Floats, size: Size, outside: int | None = None) -> Image:
    return PlaneWarp.of(size_of(image), matrix, size)(image, outside)


def resize(image: Image, size: Size) -> Image:
    if size_of(image) == size:
        return image.copy()
    return warp(image, scaling(size[0] / image.shape[1], size[1] / image.shape[0]), size)


def cut_close_up(image: Image, box: Sequence[float], size: Size) -> Image:
    return warp(image, close_up(box, size), size)


class Warp:
    """A fixed warp of a camera's pictures. Colour is converted last, when the pixels are fewest."""

    def __init__(self, source: Size, matrix: Floats, size: Size) -> None:
        self.size = size
        self._source = source
        self._matrix = matrix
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
