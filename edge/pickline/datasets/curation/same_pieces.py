"""Whether two photos that look alike show the same pieces, or only the same belt in the same light."""

from typing import Any

import cv2
import numpy as np

from pickline.arrays import Image
from pickline.datasets.labels import Photo
from pickline.geometry import resize, scaled
from pickline.photos import read_photo

SIDE = 1024
MOST_POINTS = 1000
SAME_FROM = 12
FEWEST_PIECES = 5
FEWEST_POINTS = 100
"""With fewer pieces or points than these, finding no match proves nothing."""
LOWE_RATIO = 0.8
SLACK_PX = 4


def pieces_differ(first: Photo, second: Photo) -> bool:
    """True if no shift, turn, zoom or mirror lays the texture of one's labelled pieces on the other's."""
    if min(len(first.labels), len(second.labels)) < FEWEST_PIECES:
        return False
    sift = cv2.SIFT.create(MOST_POINTS, contrastThreshold=0.02)
    ours = sift.detectAndCompute(*_pieces_of(first))
    grey, mask = _pieces_of(second)
    for direction in (1, -1):
        theirs = sift.detectAndCompute(grey[:, ::direction], mask[:, ::direction])
        if min(len(ours[0]), len(theirs[0])) < FEWEST_POINTS or _agreeing(ours, theirs) >= SAME_FROM:
            return False
    return True


def _pieces_of(photo: Photo) -> tuple[Image, Image]:
    """The grey picture, and a mask of its labelled boxes."""
    zoom = SIDE / max(photo.size)
    grey = cv2.cvtColor(resize(read_photo(photo.path), scaled(photo.size, zoom)), cv2.COLOR_BGR2GRAY)
    mask = np.zeros_like(grey)
    for label in photo.labels:
        x0, y0, x1, y1 = (max(round(side * zoom), 0) for side in label.box)
        mask[y0:y1, x0:x1] = 255
    return cv2.convertScaleAbs(grey, alpha=255 / max(int(grey.max(where=mask > 0, initial=0)), 1)), mask


def _agreeing(ours: Any, theirs: Any) -> int:
    """How many matching points one movement explains."""
    matches = cv2.BFMatcher().knnMatch(ours[1], theirs[1], 2)
    clear = [best for best, second in matches if best.distance < LOWE_RATIO * second.distance]
    pairs = {theirs[0][match.trainIdx].pt: ours[0][match.queryIdx].pt for match in clear}
    if len(pairs) < SAME_FROM:
        return 0
    _, agree = cv2.estimateAffine2D(np.array([*pairs]), np.array([*pairs.values()]), ransacReprojThreshold=SLACK_PX)
    return int(agree.sum())
