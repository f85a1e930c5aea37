"""The homography under which the belt's trajectories are parallel and equally fast."""

import numpy as np

from pickline.arrays import Floats
from pickline.geometry import project, shifting, turning
from pickline.trial.direction import Flow

ROUNDS = 3
PRIOR_PX = 10.0
"""Evidence that is spread less than this across the belt says little of perspective."""
LEAST_TILT, MOST_TILT = 0.06, 0.45
"""By how much the scale changes from the middle of the motion to 150 pixels away. Less is taken for noise."""
TILT_SPAN_PX = 150
LEAST_STEP_PX = 0.5
LEAST_SPREAD_PX = 40
"""The standard deviation across the belt of features that are compared for speed. Within less, the differences are
mostly a piece's parallax."""


def rectification(flow: Flow) -> Floats:
    """Takes the thumbnail to a view from above, in which the belt runs along +x. The motion's middle is at (0, 0)."""
    middles = np.array([each.points.mean(axis=0) for each in flow.trajectories])
    middle = np.average(middles, axis=0, weights=flow.weights)
    angle = flow.angle
    tilt = np.zeros(2)
    for _ in range(ROUNDS):
        matrix = _homography(middle, angle, tilt)
        paths = [project(matrix, each.points) for each in flow.trajectories]
        turn, divergence = _slopes(paths, flow.weights)
        angle += turn
        tilt += divergence, _speed_gradient(paths, flow)
        tilt = np.clip(tilt, -MOST_TILT / TILT_SPAN_PX, MOST_TILT / TILT_SPAN_PX)
    tilt[np.abs(tilt) < LEAST_TILT / TILT_SPAN_PX] = 0
    return _homography(middle, angle, tilt)


def _homography(middle: Floats, angle: float, tilt: Floats) -> Floats:
    keystone = np.array([[1, 0, 0], [0, 1, 0], [*tilt, 1]])
    return np.asarray(keystone @ turning(-angle) @ shifting(*-middle))


def _slopes(paths: list[Floats], weights: Floats) -> tuple[float, float]:
    """The paths' slope at y = 0, and how it grows with y. They fan out if the camera looks along the belt."""
    chords = np.array([path[-1] - path[0] for path in paths])
    places = np.array([path[:, 1].mean() for path in paths])
    return _robust_line(places, np.arctan2(chords[:, 1], chords[:, 0]), weights)


def _speed_gradient(paths: list[Floats], flow: Flow) -> float:
    """How the speed grows with y. The near side is faster if the camera looks across the belt.

    Only steps between the same two pictures are compared, since the belt's own speed may change.
    """
    steps = np.concatenate([np.diff(path[:, 0]) for path in paths])
    places = np.concatenate([path[1:, 1] for path in paths])
    numbers = np.concatenate([each.numbers[1:] for each in flow.trajectories])
    moving = steps > LEAST_STEP_PX
    if not moving.any():
        return 0
    groups = np.unique(numbers[moving], return_inverse=True)[1]
    log_speeds = _less_group_mean(np.log(steps[moving]), groups)
    offsets = _less_group_mean(places[moving], groups)
    if offsets.std() < LEAST_SPREAD_PX:
        return 0
    return _robust_line(offsets, log_speeds, steps[moving])[1]


def _less_group_mean(values: Floats, groups: Floats) -> Floats:
    means = np.bincount(groups, values) / np.bincount(groups)
    return np.asarray(values - means[groups])


def _robust_line(xs: Floats, ys: Floats, weights: Floats) -> tuple[float, float]:
    """Intercept and slope, by iteratively reweighted least squares with a ridge on the slope."""
    trust = weights
    for _ in range(6):
        mean_x = np.average(xs, weights=trust)
        mean_y = np.average(ys, weights=trust)
        variance = np.average((xs - mean_x) ** 2, weights=trust)
        slope = np.average((xs - mean_x) * (ys - mean_y), weights=trust) / (variance + PRIOR_PX**2)
        residuals = np.abs(ys - mean_y - slope * (xs - mean_x))
        trust = weights / (1 + (residuals / (2 * np.median(residuals) + 1e-6)) ** 2)
    return float(mean_y - slope * mean_x), float(slope)
