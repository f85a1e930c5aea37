"""The window as a small grey picture, whose columns follow one another along the belt."""

import functools

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Ints

COLUMNS, ROWS = 208, 104
FAINT, PLAIN = 5, 40
"""Grey levels. Edges are clipped to FAINT, so that faint scuffs count. Those over twice that are plain."""
AROUND_PLAIN = np.ones((9, 17), np.uint8)
"""What lies this near a plain edge may be a piece, which parallax speeds up. The rest is the belt's grain."""
CHANGED_LEVELS = 8
CHANGED_PIXELS = 8
"""With no more than this, nothing has moved."""
LIGHT_PATCH = (11, 11)
"""The light is taken to be even over this many pixels."""


class Thumbnail:
    """The window, small and grey, with its edges across the belt. Rails and streaks run along it, and have none."""

    def __init__(self, grey: Image) -> None:
        self._grey = grey
        self.edges = np.zeros(grey.shape, np.int8)
        self.edges[:, 1:-1] = cv2.subtract(grey[:, 2:], grey[:, :-2], dtype=cv2.CV_8S)
        self.faint = clipped(self.edges, FAINT)

    @functools.cached_property
    def plain(self) -> Ints:
        return np.asarray(clipped(self.edges, PLAIN) - clipped(self.edges, 2 * FAINT))

    @functools.cached_property
    def bare(self) -> Image:
        """A mask of where no plain edge is near: all bits set there, and none elsewhere."""
        return cv2.erode(cv2.inRange(self.edges, -2 * FAINT, 2 * FAINT), AROUND_PLAIN).view(np.int8)

    @functools.cached_property
    def is_all_bare(self) -> bool:
        return cv2.countNonZero(self.bare) == self.bare.size

    def changes_from(self, other: "Thumbnail") -> Image:
        """Where something as plain as a piece has moved. Noise and a lamp's flicker do not count."""
        # Evening out the light also takes up to half of a true change away.
        relit = cv2.multiply(other._smooth, cv2.divide(self._light, other._light))
        change = cv2.min(cv2.absdiff(self._smooth, other._smooth), 2 * cv2.absdiff(self._smooth, relit))
        return cv2.threshold(change, CHANGED_LEVELS, 1, cv2.THRESH_BINARY)[1]

    def differs_from(self, other: "Thumbnail") -> bool:
        return cv2.countNonZero(self.changes_from(other)) > CHANGED_PIXELS

    def distance_to(self, other: "Thumbnail") -> float:
        """The root of the summed squares of the differences in grey."""
        return cv2.norm(self._grey, other._grey, cv2.NORM_L2)

    @functools.cached_property
    def _smooth(self) -> Floats:
        return cv2.boxFilter(self._grey, cv2.CV_32F, (3, 3))

    @functools.cached_property
    def _light(self) -> Floats:
        return np.asarray(cv2.boxFilter(self._grey, cv2.CV_32F, LIGHT_PATCH) + 1)


def clipped(edges: Ints, limit: Ints | int) -> Ints:
    return cv2.max(cv2.min(edges, limit), -limit)
