"""Drawn belts and lamps, for training scenes and the twin."""

import cv2
import numpy as np
from numpy.random import Generator

from pickline.arrays import Floats, Image, Size

BELT_COLOURS = ((44, 42, 46), (30, 28, 28), (62, 62, 64), (100, 104, 108), (60, 78, 44), (96, 62, 40))
"""Black, grey, green and blue rubber, as BGR."""


def clouds(rng: Generator, size: Size, grain_px: float) -> Floats:
    """Smooth noise of about unit spread, with blobs about `grain_px` across."""
    coarse = rng.standard_normal((int(size[1] / grain_px) + 2, int(size[0] / grain_px) + 2), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def draw_belt(rng: Generator, size: Size, colour: tuple[int, int, int], wear: float = 1.0) -> Image:
    """Rubber with dust, grain and crumbs. With no wear it is featureless."""
    dust = np.maximum(clouds(rng, size, 50), 0) * (4 + 2 * clouds(rng, size, 5))
    marks = wear * (dust + 1.5 * clouds(rng, size, 14) + 1.5 * clouds(rng, size, 2))
    belt: Image = cv2.convertScaleAbs(np.maximum(marks[..., None] + np.array(colour, np.float32), 0))
    for _ in range(rng.poisson(wear * size[0] * size[1] / 9000)):
        place = int(rng.integers(size[0])), int(rng.integers(size[1]))
        cv2.circle(belt, place, int(rng.integers(2)), (rng.uniform(70, 140),) * 3, -1, cv2.LINE_AA)
    return belt


def lamp(size: Size, centre: tuple[float, float], radius_px: float) -> Floats:
    """A pool of light: 1 at the centre, fading to 0."""
    across, down = (
        np.exp(-(((np.arange(side, dtype=np.float32) - at) / radius_px) ** 2))
        for side, at in zip(size, centre, strict=True)
    )
    return np.outer(down, across).astype(np.float32)
