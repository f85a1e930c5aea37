"""A class-agnostic model's results with a namer's materials, in the form of a model that has those itself.

The materials are the namer's, and then `unknown`.
"""

import cv2
import numpy as np

from pickline.arrays import Image
from pickline.geometry import cut_close_up
from pickline.vision.card import UNKNOWN
from pickline.vision.detections import Detections
from pickline.vision.naming import NO_PIECE, Namer
from pickline.vision.predictor import Predictor


def named_detections(image: Image, found: Detections, namer: Namer) -> Detections:
    """A box keeps the detector's score under the name that it gets, so the detector's threshold still applies.

    Under each other material it has that score times the probability.
    """
    materials = [*namer.materials, UNKNOWN]
    weights = np.zeros((len(found), len(materials)), np.float32)
    for row, box in enumerate(found.boxes.tolist()):
        said = namer.classification(cut_close_up(image, box, namer.size))
        if said.material != NO_PIECE:
            weights[row, :-1] = said.by_material
            weights[row, materials.index(said.material)] = 1
    pieces = weights.any(axis=1)
    return Detections(found.boxes[pieces], (weights * found.best_scores[:, None])[pieces])


def classes_found(model: Predictor, namer: Namer | None, image: Image) -> Image:
    """For each of the photo's pixels, 0 for the background, or the number from 1 of an evaluation's material."""
    classes = model.segment_photo(image)
    if not model.card.class_agnostic:
        return classes
    return named_classes(image, classes, namer) if namer else np.minimum(classes, 1)


def named_classes(image: Image, classes: Image, namer: Namer) -> Image:
    """`classes` has 0 for the belt, 1 for a piece and 2 for a seam. A seam's pixels go to the nearest piece."""
    materials = [*namer.materials, UNKNOWN]
    count, regions, rectangles, _ = cv2.connectedComponentsWithStats((classes == 1).view(np.uint8))
    numbers = np.full(count, len(materials), np.uint8)
    for region, (x, y, width, height, _) in enumerate(rectangles[1:].tolist(), 1):
        name, _ = namer.name(cut_close_up(image, (x, y, x + width, y + height), namer.size))
        numbers[region] = 0 if name == NO_PIECE else materials.index(name) + 1
    _, nearest = cv2.distanceTransformWithLabels((classes != 1).view(np.uint8), cv2.DIST_L2, 3)
    # OpenCV numbers the regions anew for this.
    region_of = np.zeros(nearest.max() + 1, int)
    region_of[nearest[classes == 1]] = regions[classes == 1]
    return np.asarray(np.where(classes > 0, numbers[region_of[nearest]], 0), np.uint8)
