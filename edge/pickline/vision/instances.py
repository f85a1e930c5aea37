"""Pieces or machines, each with its own mask."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Box, Floats, Image, Size
from pickline.geometry import scaling, shifting, warp
from pickline.vision.detections import SAME_PIECE_IOU

PROTOTYPES, MASK_STRIDE = 16, 4
MOST_IN_A_MEGAPIXEL = 300
"""Bounds the time that the faint findings of an evaluation take."""


@dataclass(frozen=True, slots=True, eq=False)
class Instance:
    material: int
    score: float
    corner: tuple[int, int]
    """Where the mask's top left pixel lies in the picture."""
    mask: Image
    """1 inside and 0 outside, cut tight."""

    @classmethod
    def of(cls, material: int, score: float, corner: tuple[int, int], mask: Image) -> "Instance | None":
        """Cuts the mask tight. None if it is empty."""
        x, y, width, height = cv2.boundingRect(mask)
        tight = mask[y : y + height, x : x + width].copy()
        return cls(material, score, (corner[0] + x, corner[1] + y), tight) if width else None

    @property
    def box(self) -> Box:
        (x, y), (height, width) = self.corner, self.mask.shape
        return x, y, x + width, y + height

    def outlines(self) -> list[Floats]:
        """One for each separate part, the largest first."""
        rims = sorted(cv2.findContours(self.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=cv2.contourArea)
        return [cv2.approxPolyDP(rim, 0.75, closed=True)[:, 0] + 0.5 + self.corner for rim in reversed(rims)]

    def zoomed(self, factor: float) -> "Instance | None":
        x0, y0, x1, y1 = (round(side * factor) for side in self.box)
        mask = cv2.resize(self.mask * np.uint8(255), (max(x1 - x0, 1), max(y1 - y0, 1)))
        return self.of(self.material, self.score, (x0, y0), (mask > 127).view(np.uint8))


def from_prototypes(output: Floats, room: Size, size: Size, min_score: float) -> Iterator[Instance]:
    """The flat output holds YOLO's columns, each with weights for the prototype masks, and then those masks.

    `room` is the input's size, and `size` that of the picture in its top left corner.
    """
    columns, rows = room[0] // MASK_STRIDE, room[1] // MASK_STRIDE
    prototypes = output[-PROTOTYPES * rows * columns :].reshape(PROTOTYPES, rows, columns)
    anchors = output[: -prototypes.size].reshape(-1, rows * columns * 21 // 64)
    found = anchors.T[np.flatnonzero(anchors[4:-PROTOTYPES].max(axis=0) >= min_score)]
    scores, starts = found[:, 4:-PROTOTYPES], found[:, :2] - found[:, 2:4] / 2
    kept = cv2.dnn.NMSBoxes(np.hstack([starts, found[:, 2:4]]).tolist(), scores.max(axis=1).tolist(), 0, SAME_PIECE_IOU)
    for row in list(kept)[: max(100, MOST_IN_A_MEGAPIXEL * size[0] * size[1] // 10**6)]:
        x0, y0, x1, y1 = (
            np.clip([*starts[row] - 1, *starts[row] + found[row, 2:4] + 2], 0, size * 2).astype(int).tolist()
        )
        left, top = max(x0 // MASK_STRIDE - 1, 0), max(y0 // MASK_STRIDE - 1, 0)
        cells = prototypes[:, top : y1 // MASK_STRIDE + 2, left : x1 // MASK_STRIDE + 2]
        if x1 > x0 and y1 > y0:
            to_box = shifting(-x0, -y0) @ scaling(MASK_STRIDE, MASK_STRIDE) @ shifting(left, top)
            logits = warp(np.einsum("p,prc->rc", found[row, -PROTOTYPES:], cells), to_box, (x1 - x0, y1 - y0))
            material, mask = int(scores[row].argmax()), (logits > 0).view(np.uint8)
            if instance := Instance.of(material, float(scores[row, material]), (x0, y0), mask):
                yield instance
