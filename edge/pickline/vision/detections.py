"""What a detector finds in one picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Box, Floats, Ints
from pickline.geometry import area, ious, shared_area
from pickline.vision.instances import Instance

SAME_PIECE_IOU = 0.6
"""Boxes that overlap more than this show one piece, whatever materials they name."""
SURE = 0.7
NESTED = 0.3
"""A box with a score under SURE, which shares this much with a surer one of its material, is a part of that piece."""

_CENTRED_TO_CORNERS = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]], np.float32)
_CORNERS_TO_RECTANGLE = np.array([[1, 0, -1, 0], [0, 1, 0, -1], [0, 0, 1, 0], [0, 0, 0, 1]], np.float32)


@dataclass(frozen=True, slots=True, eq=False)
class Detections:
    """The pieces found in one picture, as parallel arrays with a row for each."""

    boxes: Floats
    """(n, 4): x0, y0, x1, y1."""
    scores: Floats
    """(n, materials), each from 0 to 1."""
    instances: tuple[Instance, ...] | None = None
    """An instance model's masks. They stay in the picture's pixels when the boxes are rescaled."""

    @classmethod
    def of_instances(cls, instances: Sequence[Instance], materials: int) -> "Detections":
        boxes = np.array([each.reported_box for each in instances], float).reshape(-1, 4)
        scores = np.zeros((len(instances), materials))
        for row, instance in enumerate(instances):
            scores[row, instance.material] = instance.score
        return cls(boxes, scores, tuple(instances))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: list[int]) -> "Detections":
        return self._taken(rows, self.boxes.take(rows, 0))

    @property
    def materials(self) -> Ints:
        return np.asarray(self.scores.argmax(axis=1))

    @property
    def best_scores(self) -> Floats:
        return np.asarray(self.scores.max(axis=1))

    def above(self, min_score: float) -> "Detections":
        return self[np.flatnonzero(self.best_scores >= min_score).tolist()]

    def around(self, index: int, min_score: float) -> "Detections":
        """One piece, first, and then its neighbours: no faint box, and no part of that piece."""
        boxes = self.boxes.tolist()
        scores = self.scores.tolist()
        material = scores[index].index(max(scores[index]))
        rows = [index]
        for row, best in enumerate(map(max, scores)):
            if row == index or best < min_score:
                continue
            is_part = best < SURE and scores[row][material] == best and nested(boxes[index], boxes[row])
            if not is_part:
                rows.append(row)
        return self[rows]

    def rescaled(self, size: tuple[float, float], to: tuple[float, float]) -> "Detections":
        """From a picture of `size` to one of size `to`. What lies in the padding is cut off."""
        width, height = size
        along = to[0] / width
        across = to[1] / height
        kept = {
            row: (max(x0, 0) * along, max(y0, 0) * across, min(x1, width) * along, min(y1, height) * across)
            for row, (x0, y0, x1, y1) in enumerate(self.boxes.tolist())
            if max(x0, 0) < min(x1, width) and max(y0, 0) < min(y1, height)
        }
        return self.placed(kept)

    def placed(self, boxes: dict[int, Box]) -> "Detections":
        """Some rows, each with a new box."""
        return self._taken([*boxes], np.array([*boxes.values()], float).reshape(-1, 4))

    def _taken(self, rows: list[int], boxes: Floats) -> "Detections":
        instances = None if self.instances is None else tuple(self.instances[row] for row in rows)
        return Detections(boxes, self.scores.take(rows, 0), instances)


def nested(box: Box, other: Box) -> bool:
    """Whether they share over NESTED of the smaller one."""
    shared = shared_area(box, other)
    return shared > 0 and shared > NESTED * min(area(box), area(other))


def from_anchors(output: Floats, min_score: float) -> Detections:
    """Reads YOLO's usual output: a column of centre, size and material scores for each anchor."""
    passed = (np.maximum.reduce(output[4:]) >= min_score).nonzero()[0]
    candidates = output.take(passed, 1).T
    return _merge(candidates[:, :4] @ _CENTRED_TO_CORNERS, candidates[:, 4:])


def from_rows(output: Floats, min_score: float, materials: int) -> Detections:
    """Reads an end-to-end model's output: rows of box, score and material."""
    rows = output[output[:, 4] >= min_score]
    one_hot = np.eye(materials, dtype=np.float32)[rows[:, 5].astype(int)]
    return _merge(rows[:, :4], one_hot * rows[:, 4:5])


def _merge(boxes: Floats, scores: Floats) -> Detections:
    """Keeps the best of each cluster of boxes, placed at the cluster's weighted mean."""
    best = np.maximum.reduce(scores, 1)
    kept = cv2.dnn.NMSBoxes((boxes @ _CORNERS_TO_RECTANGLE).tolist(), best.tolist(), 0, SAME_PIECE_IOU)
    if not len(kept):
        return Detections(boxes[:0], scores[:0])
    numbers = np.arange(len(kept))
    clusters = ious(boxes, boxes.take(kept, 0)).argmax(axis=1)
    clusters[kept] = numbers
    order = clusters.argsort()
    starts = clusters.take(order).searchsorted(numbers)
    weights = best.take(order)[:, None] ** 2 + 1e-12
    means = np.add.reduceat(boxes.take(order, 0) * weights, starts) / np.add.reduceat(weights, starts)
    # An end-to-end model names a second material in a second row, so each material keeps its best score.
    return Detections(means, np.maximum.reduceat(scores.take(order, 0), starts))
