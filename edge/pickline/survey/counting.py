"""Which sightings are of one machine."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats
from pickline.geometry import best_pairs
from pickline.survey.ground import Points, as_xy, middle
from pickline.union_find import UnionFind

TIED_SLACK_M = 1.5
UNTIED_SLACK_M = 6.0
"""How far apart two photos may place one machine. The tied slack is less than from one parked car to the next."""
AGREEING_M = 0.5
LEAST_CONTAINED = 0.3
"""Of the smaller footprint, since a tree or the photo's edge may hide most of a machine."""
PARTNERS = 32


@dataclass(frozen=True, slots=True, eq=False)
class GroundView:
    """The machines in one photo, on the site's map."""

    footprints: Sequence[Points]
    cut: Sequence[bool]
    block: int
    """As in `PhotoPlacement`."""


def overlapping(centres: Points, radii: Floats, partners: int) -> list[tuple[int, int]]:
    """Pairs of circles that meet, the nearest first.

    Each takes at most so many partners: half the nearest, and half spread out, to link two places of hovering.
    """
    pairs = set()
    for one, (centre, radius) in enumerate(zip(centres, radii, strict=True)):
        distances = abs(centres - centre)
        near = np.flatnonzero((distances < radii + radius) & (np.arange(len(centres)) != one))
        nearest, rest = np.split(near[np.argsort(distances[near], kind="stable")], [partners // 2])
        for other in [*nearest.tolist(), *rest[:: len(rest) // (partners // 2) + 1].tolist()]:
            pairs.add((min(one, other), max(one, other)))
    return sorted(pairs, key=lambda pair: (abs(centres[pair[0]] - centres[pair[1]]), pair))


def machines_in(views: Sequence[GroundView]) -> list[list[tuple[int, int]]]:
    """For each machine its sightings, as the number of the view and of the footprint. No view may be empty."""
    sightings = [(number, each) for number, view in enumerate(views) for each in range(len(view.footprints))]
    starts = np.cumsum([0, *(len(view.footprints) for view in views)]).tolist()
    circles = [_circles(view.footprints) for view in views]
    centres, radii = _circles([np.concatenate(view.footprints) for view in views])
    pairs = overlapping(centres, radii + UNTIED_SLACK_M / 2, PARTNERS)
    groups = UnionFind(len(sightings))

    def in_other_photos(group: list[int], other: list[int]) -> bool:
        return {sightings[number][0] for number in group}.isdisjoint(sightings[number][0] for number in other)

    for a, b in sorted(pairs, key=lambda pair: views[pair[0]].block != views[pair[1]].block):
        for column, row in _matches(views[a], views[b], circles[a], circles[b]).items():
            groups.join(starts[a] + row, starts[b] + column, in_other_photos)
    return [[sightings[number] for number in group] for group in groups.groups()]


def _circles(shapes: Sequence[Points]) -> tuple[Points, Floats]:
    centres = np.array([middle(shape) for shape in shapes])
    return centres, np.array([abs(shape - centre).max() for shape, centre in zip(shapes, centres, strict=True)])


def _matches(
    a: GroundView, b: GroundView, a_circles: tuple[Points, Floats], b_circles: tuple[Points, Floats]
) -> dict[int, int]:
    offsets = a_circles[0][:, None] - b_circles[0]
    whole = ~np.logical_or.outer(a.cut, b.cut)
    if a.block == b.block:
        shift = _commonest(offsets[whole], TIED_SLACK_M, 0)
    else:
        shift = _commonest(offsets[whole], UNTIED_SLACK_M, _commonest(offsets[~whole], UNTIED_SLACK_M, 0))
    ious = np.zeros(offsets.shape)
    for row, column in np.argwhere(abs(offsets - shift) < a_circles[1][:, None] + b_circles[1]).tolist():
        ious[row, column] = _iou(a.footprints[row], b.footprints[column] + shift)
    return best_pairs(ious, 1e-6)


def _commonest(offsets: Points, slack_m: float, otherwise: complex) -> complex:
    """The shift that lays the most machines on one another, and of two as good the smaller."""
    near = offsets[abs(offsets) < slack_m]
    if not len(near):
        return otherwise
    tried = near[:: len(near) // 200 + 1]
    support = np.exp(-0.5 * (abs(tried[:, None] - near) / AGREEING_M) ** 2).sum(axis=1)
    return complex(tried[np.argmax(support - 0.5 * abs(tried) / slack_m)])


def _iou(a: Points, b: Points) -> float:
    """IoU, or 0 where too little is shared."""
    first = as_xy(a - a[0])
    second = as_xy(b - a[0])
    areas = [cv2.contourArea(first), cv2.contourArea(second)]
    shared = min(cv2.intersectConvexConvex(first, second)[0], *areas)
    return shared / (sum(areas) - shared) if shared > LEAST_CONTAINED * min(areas) else 0
