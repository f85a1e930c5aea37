"""Which of a segmenter's pixels belong to one piece, given the detector's boxes."""

from collections.abc import Sequence

import cv2
import numpy as np

from pickline.arrays import Box, Floats, Image
from pickline.geometry import area, iou, shared_area

SPILL_PX = 1.5
"""By how much a piece may overhang the detector's box."""
PIECE_CLASS = 1
SEAM_CLASS = 2
FRAGMENT_WITHIN = 0.8
"""A region that is no box's own is a fragment of the piece whose box holds this share of its bounds."""

Place = tuple[slice, slice]


def by_materials(classes: Image, boxes: Sequence[Box], numbers: Sequence[int]) -> Image:
    """The first box's piece, from a segmenter of materials. `numbers` are the classes of the boxes' materials.

    Where boxes overlap, a pixel goes to the piece of its material, and else to the one that it is deeper in.
    """
    own = _clipped_to(boxes[0], classes > 0)
    for other, number in zip(boxes[1:], numbers[1:], strict=True):
        if shared_area(boxes[0], other):
            place = within(other, 0)
            theirs = _deeper_in(other, boxes[0], place, classes.shape)
            if number != numbers[0]:
                theirs = (classes[place] == number) | (theirs & (classes[place] != numbers[0]))
            own[place][theirs] = 0
    return own


def by_regions(classes: Image, boxes: Sequence[Box]) -> Image:
    """The first box's piece, from a class-agnostic segmenter.

    Seams part the pieces into regions, and each box takes the region that fits it best. Boxes that take the
    same region, as no seam was seen between them, share it out by depth.
    """
    cores = (classes == PIECE_CLASS).view(np.uint8)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(cores, connectivity=4, ltype=cv2.CV_16U)
    if count < 2:
        return np.asarray(cores)
    regions = {label: (x, y, x + w, y + h) for label, (x, y, w, h, _) in enumerate(stats.tolist()) if label}
    taken = [max(regions, key=lambda label: iou(regions[label], box)) for box in boxes]
    fragments = [label for label in regions if label not in taken and _holder(regions[label], boxes) == 0]
    is_own = np.zeros(count, bool)
    is_own[[taken[0], *fragments]] = True
    own = _clipped_to(boxes[0], _with_seams(is_own.take(labels), classes))
    for other, label in zip(boxes[1:], taken[1:], strict=True):
        if label == taken[0] and shared_area(boxes[0], other):
            place = within(other, 0)
            own[place][_deeper_in(other, boxes[0], place, classes.shape)] = 0
    return own


def within(box: Box, spill: float) -> Place:
    x0, y0, x1, y1 = box
    rows = slice(max(round(y0 - spill), 0), round(y1 + spill))
    columns = slice(max(round(x0 - spill), 0), round(x1 + spill))
    return rows, columns


def _holder(region: Box, boxes: Sequence[Box]) -> int | None:
    """The index of the smallest box that holds the region."""
    holders = [index for index, box in enumerate(boxes) if shared_area(region, box) >= FRAGMENT_WITHIN * area(region)]
    return min(holders, key=lambda index: area(boxes[index]), default=None)


def _with_seams(own: Image, classes: Image) -> Image:
    """Adds the pixels of seams that are nearer to this piece than to any other."""
    seams = classes == SEAM_CLASS
    if not seams.any():
        return own
    to_own = cv2.distanceTransform((~own).view(np.uint8), cv2.DIST_L2, 3)
    to_others = cv2.distanceTransform((own | (classes != PIECE_CLASS)).view(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(own | (seams & (to_own <= to_others)))


def _clipped_to(box: Box, mask: Image) -> Image:
    clipped = np.zeros(mask.shape, np.uint8)
    place = within(box, SPILL_PX)
    clipped[place] = mask[place]
    return clipped


def _deeper_in(box: Box, other: Box, place: Place, shape: tuple[int, ...]) -> Image:
    """For each pixel of the place, whether it lies deeper in the box than in the other."""
    ys = np.arange(shape[0])[place[0]] + 0.5
    xs = np.arange(shape[1])[place[1]] + 0.5
    return np.asarray(_remoteness(box, xs, ys) < _remoteness(other, xs, ys))


def _remoteness(box: Box, xs: Floats, ys: Floats) -> Floats:
    """0 at the box's centre, and 1 on the ellipse within it."""
    x0, y0, x1, y1 = box
    along = (xs - (x0 + x1) / 2) * (2 / (x1 - x0))
    across = (ys - (y0 + y1) / 2) * (2 / (y1 - y0))
    return np.asarray(along**2 + across[:, None] ** 2)
