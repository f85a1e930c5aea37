"""What a detector finds in one picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Ints
from pickline.vision.geometry import areas, ious, overlaps

SAME_PIECE_IOU = 0.6
"""Boxes that overlap more than this show one piece, whatever materials they name."""
NESTED, SURE = 0.3, 0.7
"""A box with a score under SURE, which shares this much with a surer one of its material, is a part of that piece."""


@dataclass(frozen=True, slots=True, eq=False)
class Detections:
    """One row for each piece."""

    boxes: Floats
    """(n, 4): x0, y0, x1, y1."""
    scores: Floats
    """(n, materials), each from 0 to 1."""

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def materials(self) -> Ints:
        return np.asarray(self.scores.argmax(axis=1))

    @property
    def best_scores(self) -> Floats:
        return np.asarray(self.scores.max(axis=1))

    def above(self, min_score: float) -> "Detections":
        keep = self.best_scores >= min_score
        return Detections(self.boxes[keep], self.scores[keep])

    def around(self, index: int, min_score: float) -> "Detections":
        """One piece, first, and then the other plain ones: no faint box, and no part of that piece."""
        best, inside = self.best_scores, nested(self.boxes[index : index + 1], self.boxes)[0]
        others = (best >= min_score) & ~(inside & (self.materials == self.materials[index]) & (best < SURE))
        others[index] = False
        rows = [index, *np.flatnonzero(others).tolist()]
        return Detections(self.boxes[rows], self.scores[rows])

    def rescaled(self, size: tuple[float, float], to: tuple[float, float]) -> "Detections":
        """From a picture of `size` to one of size `to`. What lies in the padding is cut off."""
        boxes = np.clip(self.boxes, 0, size * 2) * np.divide(to * 2, size * 2)
        keep = (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])
        return Detections(boxes[keep], self.scores[keep])


def nested(boxes: Floats, others: Floats) -> Floats:
    """For each box and each other, whether they share over NESTED of the smaller one."""
    return np.asarray(overlaps(boxes, others) > NESTED * np.minimum(areas(boxes)[:, None], areas(others)))


def from_anchors(output: Floats, min_score: float) -> Detections:
    """Reads YOLO's usual output: a column of centre, size and material scores for each anchor."""
    candidates = output.T[np.flatnonzero(output[4:].max(axis=0) >= min_score)]
    centres, halves = candidates[:, :2], candidates[:, 2:4] / 2
    return _merge(np.concatenate([centres - halves, centres + halves], axis=1), candidates[:, 4:])


def from_rows(output: Floats, min_score: float, materials: int) -> Detections:
    """Reads an end-to-end model's output: rows of box, score and material."""
    rows = output[output[:, 4] >= min_score]
    return _merge(rows[:, :4], np.eye(materials, dtype=np.float32)[rows[:, 5].astype(int)] * rows[:, 4:5])


def _merge(boxes: Floats, scores: Floats) -> Detections:
    """Keeps the best of each cluster of boxes, placed at the cluster's weighted mean."""
    best = scores.max(axis=1)
    if not best.any():
        return Detections(boxes[:0], scores[:0])
    rectangles = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)
    kept = np.asarray(cv2.dnn.NMSBoxes(rectangles.tolist(), best.tolist(), 0, SAME_PIECE_IOU), np.intp)
    clusters = ious(boxes, boxes[kept]).argmax(axis=1)
    clusters[kept] = np.arange(len(kept))
    order = clusters.argsort()
    starts, weights = np.searchsorted(clusters[order], np.arange(len(kept))), best[order, None] ** 2 + 1e-12
    means = np.add.reduceat(boxes[order] * weights, starts) / np.add.reduceat(weights, starts)
    # An end-to-end model names a second material in a second row, so each material keeps its best score.
    return Detections(means, np.maximum.reduceat(scores[order], starts))
