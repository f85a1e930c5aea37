"""The parked cars of drone/brighton-beach, model-labelled."""

import json
from pathlib import Path

import cv2
import numpy as np

from pickline.vision.instances import Instance

CARS = json.loads(Path(__file__).with_name("cars.json").read_text())["photos"]
"""By photo, each car's outline."""


def instance_of(outline, material=0, score=0.9):
    outline = np.round(outline).astype(np.int32)
    x, y, width, height = cv2.boundingRect(outline)
    return Instance(material, score, (x, y), cv2.fillPoly(np.zeros((height, width), np.uint8), [outline - (x, y)], 1))


def car_in(view):
    """The car whose outline holds the middle of a view's box, if any does."""
    x0, y0, x1, y1 = view["box"]
    middle, cars = ((x0 + x1) / 2, (y0 + y1) / 2), CARS[Path(view["photo"]).name]
    return next((car for car in cars if cv2.pointPolygonTest(np.array(cars[car], np.int32), middle, True) > -10), None)
