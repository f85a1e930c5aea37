"""Follows corner features from picture to picture, by Lucas-Kanade optical flow."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Ints

MOST_FEATURES, MOST_CANDIDATES, NEW_FEATURES = 300, 1000, 50
DETECT_EVERY = 3
SPACING_PX = 5
CHANGED_LEVELS = 4
"""Features are looked for only where the picture has changed by this much."""
PATCH, PYRAMID_LEVELS = (13, 13), 3
LEAST_RESPONSE = 0.05
ROUND_TRIP_PX = 1.0
"""A feature is lost unless tracking it back ends this near to where it began."""
STILL_STEPS, STILL_PX = 12, 2.0
"""A feature that has moved less than this in so many steps makes room for another."""
TURN_PX = 5.0
"""One that has come back by this much begins a new trajectory."""
LEAST_STEPS, MOST_STEPS = 3, 400
LEAST_TRAVEL_PX = 20
LEAST_STRAIGHTNESS = 0.8
MOST_TRAJECTORIES = 20_000


@dataclass(frozen=True, slots=True, eq=False)
class Trajectory:
    """The places of one feature in consecutive pictures."""

    first: int
    """The number of the first of those pictures."""
    points: Floats

    @property
    def displacement(self) -> Floats:
        return np.asarray(self.points[-1] - self.points[0])

    @property
    def travel_px(self) -> float:
        return float(np.linalg.norm(self.displacement))

    @property
    def numbers(self) -> Ints:
        """The number of the picture that each point is in."""
        return self.first + np.arange(len(self.points))

    @property
    def straight(self) -> bool:
        """Whether it goes a good way in one direction, as neither shake nor a waving hand does."""
        if len(self.points) <= LEAST_STEPS or self.travel_px < LEAST_TRAVEL_PX:
            return False
        # A few points are enough to show a detour, and do not add up the shake between them.
        waypoints = self.points[np.linspace(0, len(self.points) - 1, 7).round().astype(int)]
        path_px = np.linalg.norm(np.diff(waypoints, axis=0), axis=1).sum()
        return bool(self.travel_px > LEAST_STRAIGHTNESS * path_px)


class FeatureTracker:
    """A tracker of corner features in grey pictures of a few hundred pixels. It keeps the straight trajectories."""

    def __init__(self, first: Image) -> None:
        self._earlier = self._previous = first
        self._number = 0
        self._paths: list[list[Floats]] = []
        self._ended: deque[Trajectory] = deque(maxlen=MOST_TRAJECTORIES)
        self._random = np.random.default_rng(0)
        self.travelling = False
        """Whether any feature in the latest picture has come a good way."""

    def update(self, image: Image) -> None:
        shift = np.zeros(2, np.float32)
        if self._number % DETECT_EVERY == 0 or len(self._paths) < NEW_FEATURES:
            self._detect(image)
            shift = _main_shift(self._earlier, self._previous, image)
        if self._paths:
            self._follow(image, shift)
        self._earlier = self._previous
        self._previous = image
        self._number += 1

    def trajectories(self) -> list[Trajectory]:
        unfinished = map(self._trajectory, self._paths)
        return [*self._ended, *(each for each in unfinished if each.straight)]

    def _detect(self, image: Image) -> None:
        """Adds features of the previous picture. They are drawn by lot, so that strong clutter cannot take all."""
        difference = cv2.blur(cv2.absdiff(image, self._previous), (5, 5))
        mask = (difference >= CHANGED_LEVELS).astype(np.uint8)
        for path in self._paths:
            cv2.circle(mask, (round(path[-1][0]), round(path[-1][1])), SPACING_PX, (0,), cv2.FILLED)
        corners = cv2.goodFeaturesToTrack(self._previous, MOST_CANDIDATES, 0.005, SPACING_PX, mask=mask, blockSize=5)
        if corners is not None:
            room = min(NEW_FEATURES, MOST_FEATURES - len(self._paths))
            self._paths += [[corner] for corner in self._random.permutation(corners.reshape(-1, 2))[:room]]

    def _follow(self, image: Image, shift: Floats) -> None:
        """A feature is expected to repeat its last step, and a new one to move by `shift`."""
        before = np.array([path[-1] for path in self._paths])
        expected = np.array([path[-1] - path[-2] if len(path) > 1 else shift for path in self._paths])
        after, found = _flow(self._previous, image, before, before + expected)
        back, found_back = _flow(image, self._previous, after, after - expected)
        inside = ((after >= 0) & (after <= np.subtract(image.shape[::-1], 1))).all(axis=1)
        followed = found & found_back & inside & (np.linalg.norm(back - before, axis=1) < ROUND_TRIP_PX)

        starts = np.array([path[0] for path in self._paths])
        lately = np.array([path[-STILL_STEPS:][0] for path in self._paths])
        steps = np.array([len(path) for path in self._paths])
        still = (steps >= STILL_STEPS) & (np.linalg.norm(after - lately, axis=1) < STILL_PX)
        kept = followed & ~still & (steps < MOST_STEPS)

        travel_px, earlier_px = np.linalg.norm([after - starts, lately - starts], axis=2)
        far = np.maximum(travel_px, earlier_px) >= LEAST_TRAVEL_PX
        turned_back = travel_px < earlier_px - TURN_PX
        self.travelling = bool((kept & far).any())
        for index in np.flatnonzero(far & (turned_back | ~kept)):
            self._paths[index] = self._end_leg(self._paths[index])
        self._paths = [self._paths[index] for index in np.flatnonzero(kept)]
        for path, point in zip(self._paths, after[kept], strict=True):
            path.append(point)

    def _end_leg(self, path: list[Floats]) -> list[Floats]:
        """Keeps the path up to its farthest point as a trajectory, and returns the rest."""
        trajectory = self._trajectory(path)
        if trajectory.straight:
            self._ended.append(trajectory)
        return path[len(trajectory.points) - 1 :]

    def _trajectory(self, path: list[Floats]) -> Trajectory:
        """Up to its farthest point."""
        # OpenCV counts from pixels' centres.
        points = np.array(path, np.float64) + 0.5
        farthest = np.linalg.norm(points - points[0], axis=1).argmax()
        return Trajectory(self._number + 1 - len(path), points[: farthest + 1])


def _main_shift(first: Image, second: Image, third: Image) -> Floats:
    """How far most of what moves goes from picture to picture. It may be too far for optical flow to find unaided.

    The pictures' differences are correlated, so that what stands still does not count.
    """
    halves = [cv2.pyrDown(image).astype(np.float32) for image in (first, second, third)]
    shift, response = cv2.phaseCorrelate(halves[1] - halves[0], halves[2] - halves[1])
    return np.array(shift, np.float32) * 2 if response > LEAST_RESPONSE else np.zeros(2, np.float32)


def _flow(image: Image, other: Image, points: Floats, guesses: Floats) -> tuple[Floats, Ints]:
    """Where the points are in the other picture, and whether each was found."""
    criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        image,
        other,
        points,
        guesses,
        winSize=PATCH,
        maxLevel=PYRAMID_LEVELS,
        criteria=criteria,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return moved, found.ravel() == 1
