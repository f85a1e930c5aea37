"""What moves in a recording, and what stands still."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.camera.frame import Frame, Picture
from pickline.geometry import Warp, scaled, scaling
from pickline.trial.features import FeatureTracker, Trajectory

THUMBNAIL_AREA_PX = 400 * 300
BLOCK_PX, BLOCK_LEVELS = 6, 12
"""A frame is tracked once the mean of some block of its thumbnail has changed by this much."""
ENOUGH_FRAMES, ENOUGH_S = 400, 45.0
"""Of motion. The rest of a recording is not read."""
LONGEST_STEP_S = 0.5
MOST_SAMPLES = 32
NOISE_SHARE = 0.25
"""Of a pixel's median absolute deviation."""


@dataclass(frozen=True, slots=True, eq=False)
class MotionSummary:
    """The trajectories and the background of a recording, in the pixels of a thumbnail."""

    trajectories: list[Trajectory]
    times_s: Floats
    """Of each picture that the features were tracked through."""
    background: Image
    """The median of the frames, which shows the belt without its pieces."""
    noise: Floats
    """The gradient, in levels a pixel, that passing pieces may have left at each pixel of the background."""

    @property
    def size(self) -> Size:
        return self.background.shape[1], self.background.shape[0]


class _Samples:
    """A bounded, even sample of a stream of pictures whose length is unknown."""

    def __init__(self, thumbnail: Warp, first: Picture) -> None:
        self._thumbnail = thumbnail
        self._images = [thumbnail.colour(first)]
        self._added = 0
        self._every = 1

    def add(self, picture: Picture) -> None:
        self._added += 1
        if self._added % self._every == 0:
            self._images.append(self._thumbnail.colour(picture))
        if len(self._images) > MOST_SAMPLES:
            self._images = self._images[::2]
            self._every *= 2

    def median_and_deviation(self) -> tuple[Image, Image]:
        """Each pixel's median colour, and its median absolute deviation from that."""
        median = _median(self._images)
        deviations = [cv2.absdiff(image, median) for image in self._images]
        return median, _median(deviations).max(axis=2)


def scene_of(frames: Iterable[Frame]) -> MotionSummary:
    """Reads frames, of which there is at least one, until it has seen enough motion."""
    frames = iter(frames)
    first = next(frames)
    thumbnail = _thumbnail(first.picture.size)
    grey = thumbnail.grey(first.picture)
    tracker = FeatureTracker(grey)
    samples = _Samples(thumbnail, first.picture)
    tracked_blocks = _blocks(grey)
    times_s = [first.time_s]
    moving_frames = 0
    moving_s = 0.0
    for frame in frames:
        grey = thumbnail.grey(frame.picture)
        blocks = _blocks(grey)
        if cv2.norm(blocks, tracked_blocks, cv2.NORM_INF) < BLOCK_LEVELS:
            continue
        tracker.update(grey)
        samples.add(frame.picture)
        times_s.append(frame.time_s)
        if tracker.travelling:
            moving_frames += 1
            moving_s += min(frame.time_s - times_s[-2], LONGEST_STEP_S)
        if moving_frames >= ENOUGH_FRAMES and moving_s >= ENOUGH_S:
            break
        tracked_blocks = blocks
    background, deviation = samples.median_and_deviation()
    noise = NOISE_SHARE * cv2.blur(deviation.astype(np.float32), (9, 9))
    return MotionSummary(tracker.trajectories(), np.array(times_s), background, noise)


def _median(images: list[Image]) -> Image:
    return np.asarray(np.sort(images, axis=0, kind="stable")[len(images) // 2])


def _thumbnail(size: Size) -> Warp:
    small = scaled(size, math.sqrt(THUMBNAIL_AREA_PX / math.prod(size)))
    return Warp(size, scaling(small[0] / size[0], small[1] / size[1]), small)


def _blocks(grey: Image) -> Image:
    rows = max(grey.shape[0] // BLOCK_PX, 1)
    columns = max(grey.shape[1] // BLOCK_PX, 1)
    whole_blocks = grey[: rows * BLOCK_PX, : columns * BLOCK_PX]
    return cv2.resize(whole_blocks, (columns, rows), interpolation=cv2.INTER_AREA)
