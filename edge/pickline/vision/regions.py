"""A segmenter's connected regions in a photo."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.geometry import bounds, scaling, warp
from pickline.vision.card import SEAM
from pickline.vision.instances import OUTLINE_TOLERANCE_PX
from pickline.vision.predictor import Predictor

LEAST_REGION_PX = 40
"""At the model's scale. Smaller regions are specks at the border of two materials."""


@dataclass(frozen=True, slots=True, eq=False)
class Region:
    """A connected region of one class, in the photo's pixels."""

    material: str
    score: float
    box: Floats
    outline: Floats


def regions_in(image: Image, model: Predictor) -> Iterator[Region]:
    """A class-agnostic segmenter's seams are no regions: they part the pieces that touch."""
    logits, size = model.run_photo(image)
    stride = model.card.input_for(size)[0] / logits.shape[2]
    probabilities = np.exp([warp(plane, scaling(stride, stride), size) for plane in logits - logits.max(axis=0)])
    classes = probabilities.argmax(axis=0)
    confidence = probabilities.max(axis=0) / probabilities.sum(axis=0)
    to_photo = np.divide(image.shape[1::-1], size)
    for number, material in enumerate(model.card.materials, 1):
        if model.card.class_agnostic and material == SEAM:
            continue
        inside = classes == number
        rims, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        for rim in rims:
            if cv2.contourArea(rim) < LEAST_REGION_PX:
                continue
            x, y, width, height = cv2.boundingRect(rim)
            place = np.s_[y : y + height, x : x + width]
            box = bounds(np.array([[x, y], [x + width, y + height]]) * to_photo)
            outline = (cv2.approxPolyDP(rim, OUTLINE_TOLERANCE_PX, closed=True)[:, 0] + 0.5) * to_photo
            yield Region(material, float(confidence[place][inside[place]].mean()), box, outline)
