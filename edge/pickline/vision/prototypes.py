"""Masks from prototypes: each box has weights, and its mask is the weighted sum of a few coarse planes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.geometry import scaling, shifting, warp
from pickline.vision.detections import SAME_PIECE_IOU
from pickline.vision.instances import MASK_STRIDE, PROTOTYPES, Instance

MOST_IN_A_MEGAPIXEL = 300
"""Bounds the time that the faint findings of an evaluation take."""


@dataclass(frozen=True, slots=True)
class Letterbox:
    """How a picture was fitted to a network's input: resized, and then padded at the right and the bottom."""

    original: Size
    resized: Size
    padded: Size

    @property
    def to_original(self) -> tuple[float, float]:
        """The factors, along x and y, from the input's pixels to the original's."""
        return self.original[0] / self.resized[0], self.original[1] / self.resized[1]


class InstanceHead(Protocol):
    """The reader of an instance model's output."""

    @property
    def oriented(self) -> bool:
        """Whether its outlines are oriented boxes, and not masks."""

    def instances(self, output: Floats, letterbox: Letterbox, min_score: float) -> list[Instance]:
        """In the original picture's pixels, the best first."""


class PrototypeHead:
    """The reader of pickline's own instance models.

    The flat output holds YOLO's columns, each with weights for the prototypes, and then the prototypes.
    """

    oriented = False

    def instances(self, output: Floats, letterbox: Letterbox, min_score: float) -> list[Instance]:
        prototypes = prototypes_in(output, letterbox, PROTOTYPES, MASK_STRIDE)
        # One anchor for each cell at the strides 8, 16 and 32.
        anchors = output[: -prototypes.size].reshape(-1, prototypes[0].size * 21 // 64)
        found = anchors.T[np.flatnonzero(anchors[4:-PROTOTYPES].max(axis=0) >= min_score)]
        scores = found[:, 4:-PROTOTYPES]
        starts = found[:, :2] - found[:, 2:4] / 2
        rectangles = np.hstack([starts, found[:, 2:4]])
        kept = cv2.dnn.NMSBoxes(rectangles.tolist(), scores.max(axis=1).tolist(), 0, SAME_PIECE_IOU)
        most = max(100, MOST_IN_A_MEGAPIXEL * letterbox.resized[0] * letterbox.resized[1] // 10**6)
        instances = []
        for row in list(kept)[:most]:
            with_margin = np.array([starts[row] - 1, starts[row] + found[row, 2:4] + 2]) * letterbox.to_original
            region = np.clip(with_margin, 0, letterbox.original).astype(int).ravel().tolist()
            mask = mask_from(prototypes, found[row, -PROTOTYPES:], region, letterbox)
            material = int(scores[row].argmax())
            instances.append(Instance.of(material, float(scores[row, material]), (region[0], region[1]), mask))
        return [instance for instance in instances if instance]


def prototypes_in(output: Floats, letterbox: Letterbox, count: int, stride: int) -> Floats:
    """The (count, rows, columns) planes at the end of a flat output."""
    columns = letterbox.padded[0] // stride
    rows = letterbox.padded[1] // stride
    return output[-count * rows * columns :].reshape(count, rows, columns)


def mask_from(prototypes: Floats, weights: Floats, region: Sequence[int], letterbox: Letterbox) -> Image:
    """The mask over a region x0, y0, x1, y1 of the original picture. Only the cells under it are summed."""
    x0, y0, x1, y1 = region
    if x1 <= x0 or y1 <= y0:
        return np.zeros((1, 1), np.uint8)
    stride = letterbox.padded[0] / prototypes.shape[2]
    cell_width, cell_height = (stride * factor for factor in letterbox.to_original)
    left = max(int(x0 / cell_width) - 1, 0)
    top = max(int(y0 / cell_height) - 1, 0)
    cells = prototypes[:, top : int(y1 / cell_height) + 2, left : int(x1 / cell_width) + 2]
    to_region = shifting(-x0, -y0) @ scaling(cell_width, cell_height) @ shifting(left, top)
    logits = warp(np.einsum("p,prc->rc", weights, cells), to_region, (x1 - x0, y1 - y0))
    return (logits > 0).view(np.uint8)
