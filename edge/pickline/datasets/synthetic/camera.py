"""What unknown lamps and cameras do to a scene."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from pickline.arrays import Floats, Image
from pickline.datasets.synthetic.sampling import log_uniform
from pickline.datasets.synthetic.surfaces import lamp


def photograph(rng: Generator, image: Image, coloured_share: float, blur_px: float) -> Image:
    """In `coloured_share` of the pictures the light is of a strong colour. `blur_px` is the longest motion blur."""
    if rng.random() < 0.4:
        image = _randomly_lit(rng, image)
    cast = 0.55 if rng.random() < coloured_share else log_uniform(rng, 0.015, 0.11)
    image = _randomly_toned(rng, image, cast)
    image = _blurred(rng, image, blur_px)
    if rng.random() < 0.5:
        noise = rng.integers(-127, 128, image.shape, np.int8)
        image = cv2.addWeighted(image, 1, noise, log_uniform(rng, 0.01, 0.09), 0, dtype=cv2.CV_8U)
    if rng.random() < 0.35:
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])[1]
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return image


def unevenly_lit(image: Image, centre: tuple[float, float], radius: float, strength: float, neutral: float) -> Image:
    """Under one lamp, whose light is from 0 to 1. The picture stays as it is where that equals `neutral`."""
    pool = lamp((image.shape[1], image.shape[0]), centre, radius)
    gain = 1 + np.float32(strength) * (pool - np.float32(neutral))
    return cv2.multiply(image, cv2.merge([gain] * 3), dtype=cv2.CV_8U)


def toned(image: Image, saturation: float, gamma: float, gains: Floats, black: float = 0) -> Image:
    """`gains` has one for each colour, and `black` is the level of black, from 0 to 1."""
    image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) / 3)
    levels = np.linspace(0, 1, 256)[:, None] ** gamma
    return cv2.LUT(image, np.clip(255 * (black + levels * gains) + 0.5, 0, 255).astype(np.uint8)[None])


def motion_blurred(rng: Generator, image: Image, length_px: int) -> Image:
    """Along the rows or along the columns."""
    return cv2.blur(image, (length_px, 1) if rng.random() < 0.5 else (1, length_px))


def _randomly_lit(rng: Generator, image: Image) -> Image:
    height, width = image.shape[:2]
    centre = rng.uniform(0, width), rng.uniform(0, height)
    radius = rng.uniform(0.3, 1) * width
    return unevenly_lit(image, centre, radius, strength=rng.uniform(-0.3, 0.9), neutral=0.5)


def _randomly_toned(rng: Generator, image: Image, cast: float) -> Image:
    saturation = math.exp(rng.normal(0, 0.18))
    gamma = math.exp(rng.normal(0, 0.18))
    gains = np.exp(rng.normal(0.05, 0.25) + rng.normal(0, cast, 3))
    return toned(image, saturation, gamma, gains, black=rng.normal(0, 0.025))


def _blurred(rng: Generator, image: Image, blur_px: float) -> Image:
    """By motion, by a soft lens, or not at all: many cameras sharpen."""
    kind = rng.random()
    if kind < 0.22:
        return motion_blurred(rng, image, 2 * int(log_uniform(rng, 1, blur_px / 2 + 1)) + 1)
    if kind < 0.5:
        return cv2.GaussianBlur(image, (0, 0), log_uniform(rng, 0.4, blur_px / 5))
    if kind < 0.65:
        amount = rng.uniform(0.3, 1.5)
        return cv2.addWeighted(image, 1 + amount, cv2.blur(image, (3, 3)), -amount, 0)
    return image
