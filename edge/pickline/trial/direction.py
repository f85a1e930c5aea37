"""Which of the trajectories ride with the belt."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Ints
from pickline.trial.features import Trajectory
from pickline.trial.motion_summary import MotionSummary

SPREAD_DEG = 25
"""How far perspective and a lens may turn a trajectory from the belt's direction."""
VOTE_DEG = 8
HINT_DEG = 45
CELL_PX, LEAST_CONSISTENCY = 48, 0.5
ROUGH_LEVELS = 0.75
"""A trajectory counts half if the background under it changes by this much a pixel."""
LEAST_SHARE = 0.02
"""Of the weightiest trajectory. Lighter ones are left out."""
LEAST_TRAJECTORIES = 3
LEAST_REACH_PX = 40
"""Unless some feature travels this far, the motion may be the camera's."""


@dataclass(frozen=True, slots=True, eq=False)
class Flow:
    """The trajectories that go one way."""

    angle: float
    """In radians, from the picture's +x toward its +y."""
    trajectories: list[Trajectory]
    weights: Floats

    def only(self, chosen: Ints) -> "Flow":
        return Flow(self.angle, [self.trajectories[index] for index in chosen], self.weights[chosen])


def main_flow(scene: MotionSummary, hint: float | None = None) -> Flow | None:
    """The way that most of the steady motion goes, if there is any. With a `hint`, only motion on its axis counts."""
    if not scene.trajectories:
        return None
    displacements = np.array([each.displacement for each in scene.trajectories])
    angles = np.arctan2(displacements[:, 1], displacements[:, 0])
    consistency = _consistency(scene, angles)
    weights = (displacements**2).sum(axis=1) * _smoothness(scene) * consistency**2
    weights[consistency < LEAST_CONSISTENCY] = 0
    if hint is not None:
        weights *= np.abs(np.cos(angles - hint)) > math.cos(math.radians(HINT_DEG))
    along = np.cos(angles - _most_voted(angles, weights)) > math.cos(math.radians(SPREAD_DEG))
    chosen = np.flatnonzero(along & (weights > LEAST_SHARE * np.max(weights * along)))
    trajectories = [scene.trajectories[index] for index in chosen]
    if len(chosen) < LEAST_TRAJECTORIES or max(each.travel_px for each in trajectories) < LEAST_REACH_PX:
        return None
    angle = np.angle(np.sum(weights[chosen] * np.exp(1j * angles[chosen])))
    return Flow(float(angle), trajectories, weights[chosen])


def _smoothness(scene: MotionSummary) -> Floats:
    """From 0 to 1, of the background under each trajectory. A moving belt blurs itself along its way.

    A person who walks past, or a camera that drifts, makes trajectories over things that stand still.
    """
    background = cv2.GaussianBlur(scene.background.astype(np.float32), (0, 0), 1)
    roughness = []
    for trajectory in scene.trajectories:
        line = np.linspace(trajectory.points[0], trajectory.points[-1], round(trajectory.travel_px)).astype(int)
        gradients = np.abs(np.diff(background[line[:, 1], line[:, 0]], axis=0)).max(axis=1)
        roughness.append(max(np.median(gradients - scene.noise[line[1:, 1], line[1:, 0]]), 0))
    # A belt that hardly moves in a short video leaves its own texture under every trajectory.
    limit = max(ROUGH_LEVELS, 2 * np.quantile(roughness, 0.05))
    return np.asarray(1 / (1 + (np.array(roughness) / limit) ** 4))


def _consistency(scene: MotionSummary, angles: Floats) -> Floats:
    """From 0 to 1 for each trajectory: the mean resultant length of all motion in the cells that it passes.

    A hand or a person goes to and fro, which cancels.
    """
    shape = scene.size[1] // CELL_PX + 1, scene.size[0] // CELL_PX + 1
    net = np.zeros(shape, complex)
    total = np.zeros(shape)
    cells = [tuple((each.points[:, ::-1] // CELL_PX).astype(int).T) for each in scene.trajectories]
    for passed, angle in zip(cells, angles, strict=True):
        net[passed] += np.exp(1j * angle)
        total[passed] += 1
    return np.array([abs(net[passed].sum()) / total[passed].sum() for passed in cells])


def _most_voted(angles: Floats, weights: Floats) -> float:
    candidates = np.radians(np.arange(0, 360, 2))
    votes = [weights @ np.exp((np.cos(angles - each) - 1) / math.radians(VOTE_DEG) ** 2) for each in candidates]
    return float(candidates[np.argmax(votes)])
