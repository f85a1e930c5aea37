"""Drawn brick, concrete and tile, at 1 mm a pixel, so that the twin and the checks of exports need no one's photos."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from pickline.arrays import Floats, Size
from pickline.datasets.masks import fill
from pickline.datasets.synthetic.cutouts import MARGIN_PX, Cutout
from pickline.datasets.synthetic.surfaces import clouds


def draw_piece(rng: Generator) -> Cutout:
    material = str(rng.choice(list(_KINDS)))
    corner_count, roughness, surface = _KINDS[material]
    outline = _outline(rng, int(rng.integers(*corner_count)), roughness)
    width, height = np.ceil(outline.max(axis=0)).astype(int) + MARGIN_PX
    colours = np.clip(surface(rng, (width, height)), 0, 255).astype(np.uint8)
    return Cutout(material, np.dstack([colours, fill((width, height), [outline])]), outline)


def _outline(rng: Generator, count: int, roughness: float) -> Floats:
    turns = (np.arange(count) + rng.uniform(-0.25, 0.25, count)) * math.tau / count
    radii = rng.uniform(26, 44) * rng.uniform(1 - roughness, 1, count)
    points = np.column_stack([radii * np.cos(turns), radii * np.sin(turns) * rng.uniform(0.65, 1)])
    return np.asarray(points - points.min(axis=0) + MARGIN_PX)


def _brick(rng: Generator, size: Size) -> Floats:
    ribs = np.sin(np.arange(size[0]) / rng.uniform(1.5, 3) + rng.uniform(0, 6)) * rng.uniform(0.03, 0.12)
    shade = 1 + ribs + 0.09 * clouds(rng, size, 16) + 0.04 * clouds(rng, size, 2)
    return np.asarray(shade[..., None] * np.array([84, 118, 176]) * rng.uniform(0.65, 1.1))


def _concrete(rng: Generator, size: Size) -> Floats:
    pits = cv2.threshold(clouds(rng, size, 3), 0.9, 0, cv2.THRESH_TOZERO)[1]
    shade = 1 + 0.14 * clouds(rng, size, 12) + 0.13 * clouds(rng, size, 3) - 0.2 * pits
    return np.asarray(shade[..., None] * np.array([128, 146, 154]) * rng.uniform(0.65, 1.15))


def _tile(rng: Generator, size: Size) -> Floats:
    shade = 1 + 0.025 * clouds(rng, size, 40) + 0.008 * clouds(rng, size, 2)
    return np.asarray(shade[..., None] * np.array([rng.uniform(180, 215), 216, 226]) * rng.uniform(0.65, 1.05))


_KINDS = {
    "brick": ((5, 8), 0.25, _brick),
    "concrete": ((12, 20), 0.25, _concrete),
    "tile": ((3, 6), 0.15, _tile),
}
