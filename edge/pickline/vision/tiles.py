"""A large picture is looked at in tiles, and what a tile's edge cuts is joined.

Each pixel lies in the core of one tile, which reaches to the middle of its overlaps. A finding counts only if it
reaches its tile's core. Findings of two tiles are one thing if their masks agree where both tiles look.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pickline.arrays import Image
from pickline.geometry import STRIDE, overlaps
from pickline.union_find import UnionFind
from pickline.vision.instances import Instance

TILE_PX = 1536
EDGE_PX = 8
"""A mask that ends this near a tile's edge may go on beyond it."""
LEAST_CONTAINED = 0.6
LEAST_IOU = 0.1
"""Not IoU alone: one tile may see as two prongs what the next sees as a fork."""

Pixels = tuple[int, int, int, int]
"""x0, y0, x1, y1."""


class _Span(NamedTuple):
    """A tile's three extents along one axis."""

    box: tuple[int, int]
    clear: tuple[int, int]
    core: tuple[int, int]


@dataclass(frozen=True, slots=True)
class _Tile:
    """One part of the picture that the model sees at a time."""

    box: Pixels
    clear: Pixels
    """Less a margin at each edge that is not the picture's."""
    core: Pixels

    @classmethod
    def of(cls, across: _Span, down: _Span) -> "_Tile":
        return cls(*((x0, y0, x1, y1) for (x0, x1), (y0, y1) in zip(across, down, strict=True)))

    def holds(self, box: Pixels) -> bool:
        return _common(self.clear, box) == box


@dataclass(frozen=True, slots=True)
class _Part:
    """What one tile shows of a thing, in the whole picture's pixels."""

    tile: _Tile
    instance: Instance
    box: Pixels

    @classmethod
    def of(cls, tile: _Tile, found: Instance) -> "_Part":
        corner = (found.corner[0] + tile.box[0], found.corner[1] + tile.box[1])
        instance = Instance(found.material, found.score, corner, found.mask)
        return cls(tile, instance, instance.box)

    def within(self, box: Pixels) -> Image:
        return _cut(self.instance.mask, self.box, _common(self.box, box))


def in_tiles(
    find: Callable[[Image], list[Instance]], image: Image, longest_px: int, sure: float, tile_px: int = TILE_PX
) -> list[Instance]:
    """Tiles overlap by `longest_px`, up to a third of `tile_px`. Findings under `sure` never change those above."""
    overlap = min(max(longest_px, 2 * STRIDE) + 2 * EDGE_PX, tile_px // 3)
    rows = _spans(image.shape[0], overlap, tile_px)
    columns = _spans(image.shape[1], overlap, tile_px)
    if len(rows) == len(columns) == 1:
        return find(image)
    parts: list[_Part] = []
    in_tile: dict[tuple[int, int], range] = {}
    for (row, down), (column, across) in itertools.product(enumerate(rows), enumerate(columns)):
        tile = _Tile.of(across, down)
        x0, y0, x1, y1 = tile.box
        found = (_Part.of(tile, each) for each in find(image[y0:y1, x0:x1]))
        start = len(parts)
        parts += [part for part in found if part.within(tile.core).any()]
        in_tile[row, column] = range(start, len(parts))
    links = [
        link
        for (row, column), own in in_tile.items()
        for beside in ((row, column + 1), (row + 1, column - 1), (row + 1, column), (row + 1, column + 1))
        for link in _links(parts, own, in_tile.get(beside, range(0)))
    ]
    return [_joined([parts[number] for number in group]) for group in _grouped(parts, links, sure)]


def _spans(length: int, overlap: int, most: int) -> list[_Span]:
    """The fewest equal tiles along one axis."""
    count = max(math.ceil((length - overlap) / (most - overlap)), 1)
    side = min(math.ceil((length + (count - 1) * overlap) / count / STRIDE) * STRIDE, most, length)
    starts = np.linspace(0, length - side, count).round().astype(int).tolist()
    middles = [(start + side + following) // 2 for start, following in itertools.pairwise(starts)]
    spans = []
    for start, core in zip(starts, itertools.pairwise([0, *middles, length]), strict=True):
        clear = (start + EDGE_PX * (start > 0), start + side - EDGE_PX * (core[1] < length))
        spans.append(_Span((start, start + side), clear, core))
    return spans


def _links(parts: list[_Part], own: range, beside: range) -> Iterator[tuple[float, int, int]]:
    """The pairs from two tiles that agree, with their IoU where both tiles look."""
    boxes = np.reshape([parts[number].box for number in own], (-1, 4))
    others = np.reshape([parts[number].box for number in beside], (-1, 4))
    for row, column in np.argwhere(overlaps(boxes, others)).tolist():
        first = parts[own[row]]
        second = parts[beside[column]]
        shared = np.count_nonzero(first.within(second.box) & second.within(first.box))
        if not shared:
            continue
        areas = [np.count_nonzero(first.within(second.tile.box)), np.count_nonzero(second.within(first.tile.box))]
        iou = shared / (sum(areas) - shared)
        if shared >= LEAST_CONTAINED * min(areas) and iou >= LEAST_IOU:
            yield float(iou), own[row], beside[column]


def _grouped(parts: list[_Part], links: list[tuple[float, int, int]], sure: float) -> list[list[int]]:
    def not_told_apart(group: list[int], other: list[int]) -> bool:
        """A tile that saw a thing whole, and something else beside it, knows that they are two."""
        pairs = ((parts[a], parts[b]) for a in group for b in other)
        return not any(a.tile is b.tile and (a.tile.holds(a.box) or b.tile.holds(b.box)) for a, b in pairs)

    faint = [part.instance.score < sure for part in parts]
    repeats = {a if faint[a] else b for _, a, b in links if faint[a] != faint[b]}
    sets = UnionFind(len(parts))
    for _, a, b in sorted(links, reverse=True):
        if a not in repeats and b not in repeats:
            sets.join(a, b, not_told_apart)
    return [group for group in sets.groups() if group[0] not in repeats]


def _joined(parts: list[_Part]) -> Instance:
    """The best view of the whole thing, or else all its parts, which vote on the material."""
    x0, y0, x1, y1 = zip(*(part.box for part in parts), strict=True)
    box = min(x0), min(y0), max(x1), max(y1)
    whole = [part.instance for part in parts if part.tile.holds(box)]
    if whole:
        return max(whole, key=lambda each: each.score)
    mask = np.zeros((box[3] - box[1], box[2] - box[0]), np.uint8)
    for part in parts:
        _cut(mask, box, part.box)[:] |= part.instance.mask
    found = [part.instance for part in parts]
    votes = np.bincount([each.material for each in found], [each.score * np.count_nonzero(each.mask) for each in found])
    return Instance(int(votes.argmax()), max(each.score for each in found), box[:2], mask)


def _common(a: Pixels, b: Pixels) -> Pixels:
    x0 = max(a[0], b[0])
    y0 = max(a[1], b[1])
    return x0, y0, max(min(a[2], b[2]), x0), max(min(a[3], b[3]), y0)


def _cut(mask: Image, at: Pixels, box: Pixels) -> Image:
    return mask[box[1] - at[1] : box[3] - at[1], box[0] - at[0] : box[2] - at[0]]
