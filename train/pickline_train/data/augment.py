"""What lamps, lenses and sensors do to a training scene."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from pickline.arrays import Image
from pickline.datasets.synthetic.surfaces import lamp


def vary_light(rng: Generator, image: Image) -> Image:
    """Exposure, colour cast, uneven light, blur and noise. Hue moves little, as it tells brick from tile."""
    size = image.shape[1], image.shape[0]
    if rng.random() < 0.4:
        pool = lamp(size, tuple(rng.uniform(0, size)), rng.uniform(0.3, 0.8) * size[0])
        gain = 1 + rng.uniform(-0.4, 0.5) * (pool - 0.4)
        image = cv2.multiply(image, cv2.merge([gain.astype(np.float32)] * 3), dtype=cv2.CV_8U)
    image = cv2.LUT(_saturate(image, math.exp(rng.normal(0, 0.12))), _tone_curves(rng))
    if rng.random() < 0.2:
        smear = int(rng.choice([3, 3, 5]))
        image = cv2.blur(image, (smear, 1) if rng.random() < 0.5 else (1, smear))
    elif rng.random() < 0.4:
        image = cv2.GaussianBlur(image, (3, 3), rng.uniform(0.3, 0.7))
    if rng.random() < 0.3:
        noise = rng.standard_normal(image.shape, np.float32) * np.float32(rng.uniform(0.5, 4))
        image = cv2.add(image, noise, dtype=cv2.CV_8U)
    return image


def _saturate(image: Image, amount: float) -> Image:
    return cv2.transform(image, amount * np.eye(3) + (1 - amount) / 3)


def _tone_curves(rng: Generator) -> Image:
    levels = np.linspace(0, 1, 256)[:, None] ** math.exp(rng.normal(0, 0.12))
    gains = np.exp(rng.normal(-0.03, 0.18) + rng.normal(0, 0.03, 3))
    return np.clip(255 * levels * gains + 0.5, 0, 255).astype(np.uint8)[None]
