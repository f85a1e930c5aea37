"""Random draws that all the drawing code shares."""

import colorsys
import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from pickline.arrays import Floats

T = TypeVar("T")
Range = tuple[float, float]


def one_of(rng: Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def weighted(rng: Generator, weights: Mapping[T, float]) -> T:
    """One of the keys, each as likely as its weight."""
    totals = np.cumsum([*weights.values()])
    return list(weights)[int(totals.searchsorted(rng.uniform(0, totals[-1])))]


def log_uniform(rng: Generator, least: float, most: float) -> float:
    return math.exp(rng.uniform(math.log(least), math.log(most)))


def colour(rng: Generator, hue_deg: Range = (0, 360), saturation: Range = (0, 1), value: Range = (0.1, 1)) -> Floats:
    """Blue, green and red from 0 to 255."""
    rgb = colorsys.hsv_to_rgb(rng.uniform(*hue_deg) / 360 % 1, rng.uniform(*saturation), rng.uniform(*value))
    return np.array(rgb[::-1], np.float32) * 255


def any_colour(rng: Generator) -> Floats:
    """Black, white and grey are as common as they are among manufactured things."""
    saturation, value = weighted(
        rng, {((0, 0.3), (0.04, 0.22)): 2, ((0, 0.12), (0.8, 1)): 2, ((0, 0.3), (0.2, 0.8)): 2, ((0.3, 1), (0.3, 1)): 4}
    )
    return colour(rng, saturation=saturation, value=value)
