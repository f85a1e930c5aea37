"""Finds the pieces in pictures of one material, with no model: they are what differs from the belt."""

from collections.abc import Sequence

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.datasets.labels import Label
from pickline.vision.geometry import bounds

LEAST_PICTURES, PICTURES_FOR_THE_BELT = 3, 41
LEAST_DIFFERENCE, LEAST_AREA_PX, MOST_AREA = 12, 150, 0.25
LEAST_SOLIDITY, LEAST_SHARPNESS = 0.7, 0.4
"""Dust is ragged, and fades out. Just outside a piece, the difference is under this share of that just inside."""
CRUMB = 0.15
"""Of the batch's typical area."""


def label_batch(images: Sequence[Image], material: str) -> list[tuple[Label, ...]]:
    """The pictures are of one size, from one camera, at the model's scale, with pieces that lie apart."""
    some = [_colours(image) for image in images[:: -(-len(images) // PICTURES_FOR_THE_BELT)]]
    belt = np.median(some, axis=0).astype(np.float32)
    outlines = [_outlines(_difference(_colours(image), belt)) for image in images]
    areas = np.sort([cv2.contourArea(each) for found in outlines for each in found] or [0])
    # Half of all the area lies in larger pieces, however many crumbs there are.
    least = CRUMB * areas[np.searchsorted(np.cumsum(areas), areas.sum() / 2)]
    return [tuple(_label(material, each) for each in found if cv2.contourArea(each) >= least) for found in outlines]


def _colours(image: Image) -> Image:
    return cv2.cvtColor(cv2.GaussianBlur(image, (3, 3), 0), cv2.COLOR_BGR2Lab)


def _difference(colours: Image, belt: Floats) -> Floats:
    change = colours.astype(np.float32) - belt
    change -= np.median(change[::4, ::4], axis=(0, 1))
    # A shadow is darker than the belt and of its colour, so darkness counts only past what a shadow does.
    light = np.where(change[..., 0] < 0, np.minimum(change[..., 0] + 0.5 * belt[..., 0], 0), change[..., 0])
    return np.asarray(np.sqrt(light**2 + 4 * (change[..., 1:] ** 2).sum(axis=2)))


def _outlines(difference: Floats) -> list[Floats]:
    least = max(LEAST_DIFFERENCE, 5 * float(np.median(difference)))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
    mask = cv2.morphologyEx((difference > least).view(np.uint8), cv2.MORPH_OPEN, disc)
    count, regions, boxes, _ = cv2.connectedComponentsWithStats(mask)
    found = []
    for number in np.flatnonzero(boxes[:count, 4] >= LEAST_AREA_PX)[1:].tolist():
        own = regions == number
        # Its edge is where the difference has fallen well below its own level, which also parts it from dust.
        core = (own & (difference > 0.4 * np.median(difference[own]))).view(np.uint8)
        core = cv2.morphologyEx(cv2.morphologyEx(core, cv2.MORPH_CLOSE, disc), cv2.MORPH_OPEN, disc)
        rims = cv2.findContours(core, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        found += [rim for rim in rims if _is_piece(rim, difference, disc)]
    return [cv2.approxPolyDP(rim, 0.7, closed=True)[:, 0].astype(np.float32) for rim in found]


def _is_piece(rim: Image, difference: Floats, disc: Image) -> bool:
    area = cv2.contourArea(rim)
    if not LEAST_AREA_PX <= area <= MOST_AREA * difference.size or area < LEAST_SOLIDITY * cv2.contourArea(
        cv2.convexHull(rim)
    ):
        return False
    inside = cv2.fillPoly(np.zeros(difference.shape, np.uint8), [rim], (1,))
    inner, outer = (
        inside - cv2.erode(inside, disc, iterations=2),
        cv2.dilate(inside, disc, iterations=2) - cv2.dilate(inside, disc),
    )
    return bool(outer.any() and np.median(difference[outer > 0]) < LEAST_SHARPNESS * np.median(difference[inner > 0]))


def _label(material: str, outline: Floats) -> Label:
    polygon = outline.astype(np.float64) + 0.5
    x0, y0, x1, y1 = bounds(polygon).tolist()
    return Label(material, (x0, y0, x1, y1), (polygon,))
