"""Mild changes of light, lens and sensor, for a model that learns one plant's photos.

The shipped models must suit any camera, so they learn from `photograph`, which takes the same steps much further.
"""

import math

import cv2
import numpy as np
import torch
from numpy.random import Generator

from pickline.arrays import Image
from pickline.datasets.synthetic.camera import motion_blurred, toned, unevenly_lit


def vary_light(rng: Generator, image: Image) -> Image:
    """Exposure, colour cast, uneven light, blur and noise. Hue moves little, as it tells brick from tile."""
    size = image.shape[1], image.shape[0]
    if rng.random() < 0.4:
        centre = tuple(rng.uniform(0, size))
        radius = rng.uniform(0.3, 0.8) * size[0]
        image = unevenly_lit(image, centre, radius, strength=rng.uniform(-0.4, 0.5), neutral=0.4)
    saturation = math.exp(rng.normal(0, 0.12))
    gamma = math.exp(rng.normal(0, 0.12))
    gains = np.exp(rng.normal(-0.03, 0.18) + rng.normal(0, 0.03, 3))
    image = toned(image, saturation, gamma, gains)
    if rng.random() < 0.2:
        image = motion_blurred(rng, image, int(rng.choice([3, 3, 5])))
    elif rng.random() < 0.4:
        image = cv2.GaussianBlur(image, (3, 3), rng.uniform(0.3, 0.7))
    if rng.random() < 0.3:
        noise = rng.standard_normal(image.shape, np.float32) * np.float32(rng.uniform(0.5, 4))
        image = cv2.add(image, noise, dtype=cv2.CV_8U)
    return image


def new_generator() -> Generator:
    """One that follows torch's, which is seeded for each run, loader process and GPU."""
    return np.random.default_rng(int(torch.randint(2**62, ())))
