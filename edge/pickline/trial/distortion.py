"""A lens's distortion, from the way that pieces cross the picture.

Through a perfect lens each goes in a straight line, at a pace that only perspective changes. The distortion is the
one whose removal makes that most nearly true.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from pickline.arrays import Floats, Ints, Size
from pickline.camera.lens import Lens
from pickline.geometry import corners, project, shifting, turning
from pickline.trial.direction import Flow

MOST_TRAJECTORIES, POINTS = 120, 16
LEAST_TRAJECTORIES, LEAST_TRAVEL = 6, 0.12
"""Of the picture's diagonal. A shorter trajectory shows no bend."""
K1_RANGE, TILT_RANGE, ROUNDS = (-0.8, 0.16), (-0.4, 0.4), 3
K2_SHARES = 0.5, 0.6, 0.8, 1.2
"""k2 is tried at these multiples of k1 squared. Below 0.45, a barrel lens would fold its picture's corners back."""
NOISE_PX = 0.15
LEAST_K1 = 0.04
LEAST_GAIN = 1.2
"""A lens is believed only if it makes the trajectories' errors smaller by this factor."""


@dataclass(frozen=True, slots=True, eq=False)
class _SampledPaths:
    """The same number of points from each trajectory."""

    points: Floats
    """(trajectories, POINTS, 2)"""
    times_s: Floats
    weights: Floats
    to_flow: Floats
    """Takes the picture's middle to (0, 0), and the belt's direction to +x."""
    reach_px: float


def estimate_lens(flow: Flow, times_s: Floats, size: Size) -> Lens | None:
    """In the trajectories' pixels. None if they show no distortion, or are too few or too short to tell.

    `times_s` has the time of each picture that they were tracked through.
    """
    samples = _sampled(flow, times_s, size)
    if samples is None:
        return None
    plain = _error_px(samples, _lens(size, 0, 0))

    @functools.cache
    def error_px(k1: float, k2_share: float) -> float:
        return _error_px(samples, _lens(size, k1, k2_share))

    k2_share = K2_SHARES[1]
    tried = np.linspace(*K1_RANGE, 13)
    for _ in range(ROUNDS):
        k1 = min(tried.tolist(), key=functools.partial(error_px, k2_share=k2_share))
        k2_share = min(K2_SHARES, key=functools.partial(error_px, k1))
        tried = k1 + np.linspace(-1, 1, 7) * (tried[1] - tried[0])
    lens = _lens(size, k1, k2_share)
    believed = abs(k1) >= LEAST_K1 and plain >= LEAST_GAIN * _error_px(samples, lens)
    return lens if believed else None


def _lens(size: Size, k1: float, k2_share: float) -> Lens:
    """Motion does not show the focal length, so it is taken to be half the diagonal, and k1 is in those terms."""
    return Lens(math.hypot(*size) / 2, size[0] / 2, size[1] / 2, k1, k2_share * k1 * k1, 0, 0)


def _sampled(flow: Flow, times_s: Floats, size: Size) -> _SampledPaths | None:
    diagonal_px = math.hypot(*size)
    long = [each for each in flow.trajectories if each.travel_px >= LEAST_TRAVEL * diagonal_px and len(each.points) > 4]
    if len(long) < LEAST_TRAJECTORIES:
        return None
    chosen = sorted(long, key=lambda each: -each.travel_px)[:MOST_TRAJECTORIES]
    indices: list[Ints] = [np.linspace(0, len(each.points) - 1, POINTS).round().astype(int) for each in chosen]
    return _SampledPaths(
        points=np.array([each.points[some] for each, some in zip(chosen, indices, strict=True)]),
        times_s=np.array([times_s[each.numbers[some]] for each, some in zip(chosen, indices, strict=True)]),
        weights=np.array([each.travel_px for each in chosen]),
        to_flow=turning(-flow.angle) @ shifting(-size[0] / 2, -size[1] / 2),
        reach_px=diagonal_px / 2,
    )


def _error_px(samples: _SampledPaths, lens: Lens) -> float:
    """The geometric mean of the errors across the way and along it.

    So a belt whose speed changes, which spoils the second under any lens, leaves the first its say.
    """
    if not _can_be_undone(lens):
        return math.inf
    seen = samples.points.reshape(-1, 2)
    ideal = lens.undistort(seen)
    # Errors count in the camera's pixels, or a lens that shrinks everything would always win.
    stretch = np.stack([lens.distort(ideal + step) - seen for step in np.linalg.inv(samples.to_flow)[:2, :2].T])
    along_scale, across_scale = np.linalg.norm(stretch, axis=2).reshape(2, *samples.times_s.shape)
    along, across = project(samples.to_flow, ideal).T.reshape(2, *samples.times_s.shape)
    crookedness = _log_error(_off_line(along, across) * across_scale, samples.weights)

    def unevenness(tilt: float) -> float:
        depth = np.maximum(1 + tilt * along / samples.reach_px, 0.1)
        return _log_error(_off_line(samples.times_s, along / depth) * depth**2 * along_scale, samples.weights)

    tilts = np.linspace(*TILT_RANGE, 17)
    rough = min(tilts.tolist(), key=unevenness)
    finer = rough + np.linspace(-1, 1, 9) * (tilts[1] - tilts[0])
    return math.exp((crookedness + min(map(unevenness, finer.tolist()))) / 2)


def _can_be_undone(lens: Lens) -> bool:
    outline = corners(0, 0, 2 * lens.centre_x, 2 * lens.centre_y)
    return bool(abs(lens.distort(lens.undistort(outline)) - outline).max() < 0.01)


def _off_line(xs: Floats, ys: Floats) -> Floats:
    """For each row, how far its ys are from their own least-squares line."""
    xs = xs - xs.mean(axis=1, keepdims=True)
    ys = ys - ys.mean(axis=1, keepdims=True)
    slopes = (xs * ys).sum(axis=1, keepdims=True) / (xs * xs).sum(axis=1, keepdims=True)
    return np.asarray(ys - slopes * xs)


def _log_error(errors_px: Floats, weights: Floats) -> float:
    """Logarithms keep a trajectory that went astray from outweighing the rest."""
    return float(np.average(np.log((errors_px**2).mean(axis=1) + NOISE_PX**2), weights=weights)) / 2
