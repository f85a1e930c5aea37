"""Whether the camera really shows the belt: its picture may be frozen, dark or covered."""

import cv2
import numpy as np

from pickline.arrays import Image
from pickline.camera.frame import Frame

SAMPLE_COLUMNS = 96
SAME_LEVELS, SAME_MEAN, THAWED_LEVELS = 6, 0.5, 16
"""A frame that is encoded again differs by no more than the first two, and by the third at a key frame."""
MOVING_MM_S = 100.0
"""No real belt goes from this speed to rest between two frames."""
FROZEN_AFTER_S = 0.15
CHECK_EVERY_S = 0.25
DARK_LEVEL, LEAST_DETAIL, LIGHT_CHANGE, LEAST_CHANGE = 20, 4, 0.25, 5


class ImageHealth:
    """Watches the frames for a frozen, dark or blank picture."""

    def __init__(self, tolerance_scale: float = 1) -> None:
        self._moving_mm_s = MOVING_MM_S * tolerance_scale
        self._sample: Image | None = None
        self._changed_s = self._checked_s = -np.inf
        self._repeating, self._mean = False, 0.0
        self._usual_level: float | None = None
        self._lens: str | None = None
        self._frozen = False

    @property
    def problem(self) -> str | None:
        frozen = "The picture is frozen, or the belt has stopped dead. If the belt runs, check the camera."
        return self._lens or (frozen if self._frozen else None)

    def watch(self, frame: Frame, seen_mm_s: float, at_rest: bool) -> bool:
        """Whether this frame is blank, or repeats the last though the belt was just seen moving at `seen_mm_s`.

        `at_rest` is an encoder's word.
        """
        plane = frame.picture.planes[0]
        step = max(max(plane.shape) // SAMPLE_COLUMNS, 1)
        sample = np.ascontiguousarray(plane[::step, ::step] if plane.ndim == 2 else plane[::step, ::step, 1])
        if self._sample is not None:
            most = cv2.norm(sample, self._sample, cv2.NORM_INF)
            self._repeating = (
                most <= THAWED_LEVELS
                if self._repeating
                else (
                    most <= SAME_LEVELS
                    and abs(seen_mm_s) > self._moving_mm_s
                    and cv2.norm(sample, self._sample, cv2.NORM_L1) <= SAME_MEAN * sample.size
                )
            )
        self._repeating = self._repeating and not at_rest
        if not self._repeating:
            self._sample, self._changed_s = sample, frame.time_s
        self._frozen = frame.time_s - self._changed_s > FROZEN_AFTER_S
        mean = cv2.mean(sample)[0]
        if self._lens or frame.time_s - self._checked_s >= CHECK_EVERY_S or abs(mean - self._mean) > LEAST_CHANGE:
            self._checked_s, self._mean, self._lens = frame.time_s, mean, self._check_lens(sample, frame)
        return self._repeating or bool(self._lens)

    def _check_lens(self, sample: Image, frame: Frame) -> str | None:
        """An empty belt may be dark and featureless too, but it is as bright as it was with pieces on it."""
        smooth, to_bgr, usual = cv2.blur(sample, (3, 3)), frame.picture.to_bgr, self._usual_level
        gain, to_u, to_v, zero = (1, 0, 0, 0) if to_bgr is None else to_bgr[1].tolist()
        levels = np.sort(smooth, axis=None, kind="stable")
        level, brightest = (gain * levels.item(rank) + (to_u + to_v) * 128 + zero for rank in (levels.size // 2, -1))
        dark, fine = brightest < DARK_LEVEL, smooth.astype(np.float32)
        if not dark and gain * cv2.norm(fine, cv2.blur(fine, (7, 7)), cv2.NORM_INF) >= LEAST_DETAIL:
            self._usual_level = level
        elif dark if usual is None else abs(level - usual) > max(LIGHT_CHANGE * usual, LEAST_CHANGE):
            if dark:
                return "The picture is dark. Check the light, and that nothing covers the lens."
            return "The picture is blank. Check that nothing covers the lens, and that it is clean."
        return None
