"""Tie points: ground that two photos share, found from the look of the ground itself."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.geometry import resize, scaled
from pickline.survey.ground import Points, as_xy, on_ground
from pickline.survey.tags import CameraPose

SIDE_PX = 1000
GRID_CELLS = 8
FEATURES_IN_CELL = 30
"""Features are spread over a grid, or else nearly all would be in trees, which are not at ground level."""
DISTINCT_RATIO = 0.8
"""Lowe's ratio test: a match must be this much nearer than the second best."""
LEAST_MATCHES = 12
LEAST_HOMOGRAPHY_MATCHES = 16
"""A homography has twice the freedom, so more wrong matches can agree on one."""
TIE_POINTS = 12
MOST_SCALE = 1.6
SLACK_OF_HEIGHT = 0.008
"""Lens distortion, the gimbal's error and uneven ground each move a point in proportion to the camera's height."""


@dataclass(frozen=True, slots=True, eq=False)
class Tie:
    """Points of the ground, each as two photos place it from the point under their own camera."""

    first: int
    second: int
    in_first: Points
    in_second: Points


def save_features(image: Image, pose: CameraPose, file: Path) -> None:
    size = scaled(pose.size, min(SIDE_PX / max(pose.size), 1))
    grey = resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), size)
    sift = cv2.SIFT.create(contrastThreshold=0.015)
    cells: dict[tuple[float, float], list[cv2.KeyPoint]] = {}
    for keypoint in sorted(sift.detect(grey), key=lambda keypoint: -keypoint.response):
        x, y = keypoint.pt
        cells.setdefault((x * GRID_CELLS // size[0], y * GRID_CELLS // size[1]), []).append(keypoint)
    keypoints = [keypoint for cell in cells.values() for keypoint in cell[:FEATURES_IN_CELL]]
    descriptors = sift.compute(grey, keypoints)[1] if keypoints else np.zeros((0, 128))
    pixels = (np.reshape([keypoint.pt for keypoint in keypoints], (-1, 2)) + 0.5) * pose.size / size
    points = on_ground(pose, pixels)
    placed = ~np.isnan(points)
    np.savez(file, points=points[placed], descriptors=descriptors[placed].astype(np.uint8))


def shared_ground(first: Path, second: Path, height_m: float, has_angles: bool) -> tuple[Points, Points] | None:
    """The points of a `Tie`, from two files of features. Any turn between the photos is allowed.

    Unless both photos have gimbal angles, so is a tilt.
    """
    points, others = _matches(first, second)
    if len(points) < LEAST_MATCHES:
        return None
    tie_for = _similarity_tie if has_angles else _homography_tie
    return tie_for(points, others, SLACK_OF_HEIGHT * height_m)


def _matches(first: Path, second: Path) -> tuple[Points, Points]:
    points, descriptors = _features(first)
    others, other_descriptors = _features(second)
    if min(len(points), len(others)) < LEAST_MATCHES:
        return points[:0], others[:0]
    # Squared distances, by one matrix product. OpenCV's BFMatcher takes several times as long.
    distances = descriptors @ (-2 * other_descriptors.T)
    distances += (other_descriptors**2).sum(axis=1)
    own = (descriptors**2).sum(axis=1)
    rows = np.arange(len(points))
    nearest = distances.argmin(axis=1)
    best = distances[rows, nearest] + own
    distances[rows, nearest] = np.inf
    is_distinct = best < DISTINCT_RATIO**2 * (distances.min(axis=1) + own)
    # One match to each feature, as many to one would agree on a scale of nothing.
    pairs = dict(zip(nearest[is_distinct].tolist(), rows[is_distinct].tolist(), strict=True))
    return points[list(pairs.values())], others[list(pairs)]


def _similarity_tie(points: Points, others: Points, slack_m: float) -> tuple[Points, Points] | None:
    """Two points say all there is to say of a turn, a scale and a shift."""
    matrix, agreed = cv2.estimateAffinePartial2D(as_xy(points), as_xy(others), ransacReprojThreshold=slack_m)
    if matrix is None:
        return None
    inliers = np.unique(points[agreed.ravel() > 0])
    turn = complex(*matrix[:, 0])
    if len(inliers) < LEAST_MATCHES or not 1 / MOST_SCALE < abs(turn) < MOST_SCALE:
        return None
    ends = inliers.mean() + np.array([-1, 1]) * inliers.std()
    return ends, turn * ends + complex(*matrix[:, 2])


def _homography_tie(points: Points, others: Points, slack_m: float) -> tuple[Points, Points] | None:
    matrix, agreed = cv2.findHomography(as_xy(points), as_xy(others), cv2.RANSAC, slack_m)
    if matrix is None:
        return None
    inliers = np.flatnonzero(agreed)
    inliers = inliers[np.unique(points[inliers], return_index=True)[1]]
    if len(inliers) < LEAST_HOMOGRAPHY_MATCHES:
        return None
    if not 1 / MOST_SCALE < others[inliers].std() / points[inliers].std() < MOST_SCALE:
        return None
    chosen = inliers[_spread_out(points[inliers], TIE_POINTS)]
    return points[chosen], others[chosen]


def _spread_out(points: Points, count: int) -> list[int]:
    """Farthest-point sampling."""
    chosen = []
    distances = abs(points - points.mean())
    for _ in range(count):
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, abs(points - points[chosen[-1]]))
    return chosen


def _features(file: Path) -> tuple[Points, Floats]:
    with np.load(file) as saved:
        return saved["points"], saved["descriptors"].astype(np.float32)
