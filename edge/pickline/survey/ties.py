"""Which ground two photos share, from the look of the ground itself."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.geometry import resize, scaled
from pickline.survey.ground import Points, as_xy, on_ground
from pickline.survey.tags import CameraPose

SIDE_PX, CELLS, IN_A_CELL = 1000, 8, 30
"""Features are spread over a grid, or else nearly all would be in trees, which are not at ground level."""
LEAST_MATCHES = 12
MOST_SCALE = 1.6
SLACK_OF_HEIGHT = 0.008
"""Lens distortion, the gimbal's error and uneven ground each move a point in proportion to the camera's height."""


@dataclass(frozen=True, slots=True, eq=False)
class Tie:
    """Two points of the ground, each as two photos place it from the point under their own camera."""

    first: int
    second: int
    in_first: Points
    in_second: Points


def save_features(image: Image, pose: CameraPose, file: Path) -> None:
    size = scaled(pose.size, min(SIDE_PX / max(pose.size), 1))
    grey = resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), size)
    sift = cv2.SIFT.create(contrastThreshold=0.015)
    cells: dict[tuple[float, float], list[cv2.KeyPoint]] = {}
    for key in sorted(sift.detect(grey), key=lambda key: -key.response):
        cells.setdefault((key.pt[0] * CELLS // size[0], key.pt[1] * CELLS // size[1]), []).append(key)
    keys = [key for cell in cells.values() for key in cell[:IN_A_CELL]]
    looks = sift.compute(grey, keys)[1] if keys else np.zeros((0, 128))
    points = on_ground(pose, (np.reshape([key.pt for key in keys], (-1, 2)) + 0.5) * pose.size / size)
    placed = ~np.isnan(points)
    np.savez(file, points=points[placed], looks=looks[placed].astype(np.uint8))


def shared_ground(first: Path, second: Path, height_m: float) -> tuple[Points, Points] | None:
    """The points of a `Tie`, from two files of features. Any turn between the photos is allowed."""
    (points, looks), (others, other_looks) = _features(first), _features(second)
    if min(len(points), len(others)) < LEAST_MATCHES:
        return None
    nearest = cv2.BFMatcher().knnMatch(looks, other_looks, k=2)
    # One match to each feature, as many to one would agree on a scale of nothing.
    pairs = {best.trainIdx: best.queryIdx for best, rival in nearest if best.distance < 0.8 * rival.distance}
    if len(pairs) < LEAST_MATCHES:
        return None
    points, others = points[list(pairs.values())], others[list(pairs)]
    matrix, agreed = cv2.estimateAffinePartial2D(
        as_xy(points), as_xy(others), ransacReprojThreshold=SLACK_OF_HEIGHT * height_m
    )
    if matrix is None or len(points := np.unique(points[agreed.ravel() > 0])) < LEAST_MATCHES:
        return None
    turn, shift = complex(*matrix[:, 0]), complex(*matrix[:, 2])
    ends = points.mean() + np.array([-1, 1]) * points.std()
    return (ends, turn * ends + shift) if 1 / MOST_SCALE < abs(turn) < MOST_SCALE else None


def _features(file: Path) -> tuple[Points, Floats]:
    with np.load(file) as saved:
        return saved["points"], saved["looks"].astype(np.float32)
