"""What unknown lamps and cameras do to a scene."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from pickline.arrays import Image
from pickline.datasets.synthetic.sampling import log_uniform
from pickline.datasets.synthetic.surfaces import lamp


def photograph(rng: Generator, image: Image, coloured_share: float, blur_px: float) -> Image:
    """In `coloured_share` of the pictures the light is of a strong colour. `blur_px` is the longest motion blur."""
    if rng.random() < 0.4:
        image = _unevenly_lit(rng, image)
    image = _toned(rng, image, cast=0.55 if rng.random() < coloured_share else log_uniform(rng, 0.015, 0.11))
    image = _blurred(rng, image, blur_px)
    if rng.random() < 0.5:
        noise = rng.integers(-127, 128, image.shape, np.int8)
        image = cv2.addWeighted(image, 1, noise, log_uniform(rng, 0.01, 0.09), 0, dtype=cv2.CV_8U)
    if rng.random() < 0.35:
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])[1]
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return image


def _unevenly_lit(rng: Generator, image: Image) -> Image:
    size = image.shape[1], image.shape[0]
    pool = lamp(size, (rng.uniform(0, size[0]), rng.uniform(0, size[1])), rng.uniform(0.3, 1) * size[0])
    gain = 1 + np.float32(rng.uniform(-0.3, 0.9)) * (pool - np.float32(0.5))
    return cv2.multiply(image, cv2.merge([gain] * 3), dtype=cv2.CV_8U)


def _toned(rng: Generator, image: Image, cast: float) -> Image:
    saturation = math.exp(rng.normal(0, 0.18))
    image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) / 3)
    levels = np.linspace(0, 1, 256)[:, None] ** math.exp(rng.normal(0, 0.18))
    gains = np.exp(rng.normal(0.05, 0.25) + rng.normal(0, cast, 3))
    black = rng.normal(0, 0.025)
    return cv2.LUT(image, np.clip(255 * (black + levels * gains) + 0.5, 0, 255).astype(np.uint8)[None])


def _blurred(rng: Generator, image: Image, blur_px: float) -> Image:
    """By motion, by a soft lens, or not at all: many cameras sharpen."""
    kind = rng.random()
    if kind < 0.22:
        smear = 2 * int(log_uniform(rng, 1, blur_px / 2 + 1)) + 1
        return cv2.blur(image, (smear, 1) if rng.random() < 0.5 else (1, smear))
    if kind < 0.5:
        return cv2.GaussianBlur(image, (0, 0), log_uniform(rng, 0.4, blur_px / 5))
    if kind < 0.65:
        amount = rng.uniform(0.3, 1.5)
        return cv2.addWeighted(image, 1 + amount, cv2.blur(image, (3, 3)), -amount, 0)
    return image
