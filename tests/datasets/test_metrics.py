from pathlib import Path

import numpy as np
import pytest

from pickline.datasets.labels import Label, Photo
from pickline.datasets.metrics.detection import measure
from pickline.vision.detections import Detections

BOXES = [(0, 0, 100, 100), (200, 0, 300, 100)]
PHOTO = Photo(Path("a.jpg"), (400, 100), (Label("brick", BOXES[0]), Label("tile", BOXES[1])))


@pytest.mark.parametrize(
    ("boxes", "scores", "expected"),
    [
        (BOXES, [[0.9, 0], [0, 0.9]], (1, 1, 1, 1)),
        (BOXES, [[0.9, 0], [0.8, 0]], (0.5, 0.5, 0.5, 0.5)),
        (BOXES, [[0.9, 0], [0, 0.1]], (1, 1, 1, 0.5)),
        ([(0, 0, 72, 100), (200, 0, 272, 100)], [[0.9, 0], [0, 0.9]], (1, 0.5, 1, 1)),
        ([], [], (0, 0, 0, 0)),
    ],
    ids=["right", "wrong material", "below the threshold", "loose boxes", "nothing found"],
)
def test_figures_worked_out_by_hand(boxes, scores, expected):
    found = Detections(np.reshape(boxes, (-1, 4)).astype(float), np.reshape(scores, (-1, 2)))
    accuracy = measure([PHOTO], [found], ["brick", "tile"], 0.5)
    assert (accuracy.map50, accuracy.map50_95, accuracy.precision, accuracy.recall) == pytest.approx(expected)
