"""Whether the camera really shows the belt: its picture may be repeated, frozen, dark or covered."""

import math
from enum import Enum, auto

import cv2
import numpy as np

from pickline.arrays import Image
from pickline.camera.frame import Frame, Picture

SAMPLE_COLUMNS = 96
SAME_LEVELS, SAME_MEAN, KEY_FRAME_LEVELS = 6, 0.5, 16
"""A frame that is encoded again differs by no more than the first two, and by the third at a key frame."""
REPEAT_SHARE = 0.25
"""Of the change from one picture to the next. An encoder sharpens a repeated picture by less."""
FROZEN_AFTER_S = 0.15
CHECK_EVERY_S = 0.25
DARK_LEVEL, LEAST_DETAIL, LIGHT_CHANGE, LEAST_CHANGE = 20, 4, 0.25, 5


class PictureState(Enum):
    """What the latest frame's picture is like."""

    NEW = auto()
    STILL = auto()
    """It is like the one before, with good reason: the belt is at rest, or shows nothing that could move."""
    ALIKE = auto()
    """It is like the one before, and `ImageHealth.explain` has yet to be told why."""
    REPEATED = auto()
    """It is like the one before, though it shows a moving belt."""
    FROZEN = auto()
    """It has been repeated for longer than any stream does by design."""
    DARK = auto()
    BLANK = auto()


PROBLEMS = {
    PictureState.FROZEN: "The picture is frozen, or the belt has stopped dead. If the belt runs, check the camera.",
    PictureState.DARK: "The picture is dark. Check the light, and that nothing covers the lens.",
    PictureState.BLANK: "The picture is blank. Check that nothing covers the lens, and that it is clean.",
}
UNLIT = PictureState.DARK, PictureState.BLANK


class ImageHealth:
    """The state of the camera's picture, from a sparse sample of each frame that it is given."""

    def __init__(self) -> None:
        self.state = PictureState.NEW
        self._latest: Image = np.zeros(0, np.uint8)
        self._original = self._latest
        """The sample of the latest picture that was no repeat."""
        self._original_s = -math.inf
        self._step = 0.0
        """How much that differed from the one before it."""
        self._distance = math.inf
        """How much the latest differs from it."""
        self._noiseless = False
        """Whether two frames in a row have been the same since then."""
        self._checked_s = -math.inf
        self._checked_mean = 0.0
        self._usual_level: float | None = None

    @property
    def problem(self) -> str | None:
        return PROBLEMS.get(self.state)

    def watch(self, frame: Frame) -> None:
        sample = _sample_of(frame.picture)
        unlit = self._unlit(sample, frame)
        same = _are_the_same(sample, self._latest)
        self._latest = sample
        comparable = sample.shape == self._original.shape
        self._distance = cv2.norm(sample, self._original, cv2.NORM_L2) if comparable else math.inf
        # A belt that creeps on after a freeze changes little from frame to frame, so that is held against the original.
        alike = self._is_alike(sample) or (same and self.state is not PictureState.FROZEN)
        if unlit or self.state in UNLIT or not alike:
            self._take(frame, unlit or PictureState.NEW)
        elif self.state is PictureState.STILL:
            self._take(frame, PictureState.STILL)
        elif self.state is not PictureState.FROZEN:
            self._noiseless = self._noiseless or same
            self.state = PictureState.ALIKE

    def explain(self, frame: Frame, state: PictureState) -> None:
        """Says that the latest picture, which is like the one before, is new all the same, still, or repeated."""
        if state is not PictureState.REPEATED:
            self._take(frame, state)
        elif frame.time_s - self._original_s <= FROZEN_AFTER_S:
            self.state = PictureState.REPEATED
        elif self._noiseless:
            self.state = PictureState.FROZEN
        else:
            # The sensor's noise goes on, so it is the belt that has stopped.
            self._take(frame, PictureState.STILL)

    def _take(self, frame: Frame, state: PictureState) -> None:
        """The latest picture becomes the one that repeats are held against."""
        moved = state is PictureState.NEW and self.state not in (*UNLIT, PictureState.FROZEN)
        self._step = self._distance if moved and self._distance < math.inf else 0
        self._original = self._latest
        self._original_s = frame.time_s
        self._noiseless = False
        self.state = state

    def _is_alike(self, sample: Image) -> bool:
        if self._distance == math.inf:
            return False
        if self._distance < REPEAT_SHARE * self._step:
            return True
        repeating = self.state in (PictureState.REPEATED, PictureState.FROZEN)
        return repeating and cv2.norm(sample, self._original, cv2.NORM_INF) <= KEY_FRAME_LEVELS

    def _unlit(self, sample: Image, frame: Frame) -> PictureState | None:
        """Checked from time to time, and whenever the brightness changes."""
        mean = cv2.mean(sample)[0]
        as_before = abs(mean - self._checked_mean) <= LEAST_CHANGE and frame.time_s - self._checked_s < CHECK_EVERY_S
        if as_before and self.state not in UNLIT:
            return None
        self._checked_s = frame.time_s
        self._checked_mean = mean
        return self._check_light(cv2.blur(sample, (3, 3)), frame.picture)

    def _check_light(self, smooth: Image, picture: Picture) -> PictureState | None:
        """An empty belt may be dark and featureless too, but it is as bright as it was with pieces on it."""
        gain, to_u, to_v, zero = (1, 0, 0, 0) if picture.to_bgr is None else picture.to_bgr[1].tolist()
        black = (to_u + to_v) * 128 + zero
        levels = np.sort(smooth, axis=None, kind="stable")
        level = gain * levels.item(levels.size // 2) + black
        dark = gain * levels.item(-1) + black < DARK_LEVEL
        fine = smooth.astype(np.float32)
        if not dark and gain * cv2.norm(fine, cv2.blur(fine, (7, 7)), cv2.NORM_INF) >= LEAST_DETAIL:
            self._usual_level = level
            return None
        usual = self._usual_level
        changed = dark if usual is None else abs(level - usual) > max(LIGHT_CHANGE * usual, LEAST_CHANGE)
        if not changed:
            return None
        return PictureState.DARK if dark else PictureState.BLANK


def _sample_of(picture: Picture) -> Image:
    plane = picture.planes[0]
    step = max(max(plane.shape) // SAMPLE_COLUMNS, 1)
    return np.ascontiguousarray(plane[::step, ::step] if plane.ndim == 2 else plane[::step, ::step, 1])


def _are_the_same(sample: Image, other: Image) -> bool:
    if sample.shape != other.shape or cv2.norm(sample, other, cv2.NORM_INF) > SAME_LEVELS:
        return False
    return bool(cv2.norm(sample, other, cv2.NORM_L1) <= SAME_MEAN * sample.size)
