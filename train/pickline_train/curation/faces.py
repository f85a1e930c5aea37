"""Finds faces with MTCNN (Zhang et al. 2016), whose weights come with facenet-pytorch."""

import functools
from itertools import product
from typing import Any

import cv2
import numpy as np
from facenet_pytorch import MTCNN

from pickline.arrays import Box, Image
from pickline.datasets.curation.blurring import SMALLEST_FACE_PX
from pickline.geometry import resize, scaled

TILE = 1536
OVERLAP = 256
LEAST_SCORE = 0.9


def find_faces(image: Image) -> list[Box]:
    """Tiles bound the memory. A face too large for their overlap is found in the whole picture, made smaller."""
    height, width = image.shape[:2]
    starts = product(*(range(0, max(side - OVERLAP, 1), TILE - OVERLAP) for side in (width, height)))
    found = [box + np.array([x, y, x, y]) for x, y in starts for box in _faces(image[y : y + TILE, x : x + TILE])]
    zoom = TILE / max(width, height)
    if zoom < 1:
        found += [box / zoom for box in _faces(resize(image, scaled((width, height), zoom)))]
    sized = [[*box[:2], *(box[2:] - box[:2])] for box in found]
    kept = cv2.dnn.NMSBoxes(sized, [float(box[2] * box[3]) for box in sized], 0, 0.5)
    return [tuple(found[number].tolist()) for number in kept]


def _faces(image: Image) -> list[Any]:
    if min(image.shape[:2]) < SMALLEST_FACE_PX:
        return []
    boxes, _ = _network().detect(np.ascontiguousarray(image[..., ::-1]))
    return [] if boxes is None else list(boxes.astype(float))


@functools.cache
def _network() -> Any:
    return MTCNN(min_face_size=SMALLEST_FACE_PX, thresholds=[0.6, 0.7, LEAST_SCORE])
