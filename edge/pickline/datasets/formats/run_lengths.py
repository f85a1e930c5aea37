"""Masks in COCO's run lengths, made without a picture-sized array for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.mask import frPyObjects

from pickline.arrays import Image, Size
from pickline.datasets.labels import Label
from pickline.datasets.masks import cover
from pickline.vision.detections import Detections
from pickline.vision.instances import Instance

RunLengths = dict[str, Any]


@dataclass(frozen=True, slots=True, eq=False)
class Masked(Detections):
    masks: list[RunLengths]

    @classmethod
    def of(cls, found: Sequence[Instance], materials: int, size: Size) -> "Masked":
        scores = np.reshape([np.eye(materials)[each.material] * each.score for each in found], (-1, materials))
        masks = [_encoded(each.mask, each.corner, size) for each in found]
        return cls(np.reshape([each.box for each in found], (-1, 4)).astype(float), scores, masks)


def run_lengths_of(label: Label, size: Size) -> RunLengths:
    (rows, columns), mask = cover(size, label.polygons) or ((slice(0, 0),) * 2, np.zeros((1, 1), np.uint8))
    return _encoded(mask > 127, (columns.start, rows.start), size)


def _encoded(mask: Image, corner: tuple[int, int], size: Size) -> RunLengths:
    (x, y), (width, height) = corner, size
    columns, rows = np.nonzero(np.diff(mask[: height - y, : width - x].T.astype(np.int8), prepend=0, append=0))
    # A run that ends at the foot of one column and starts again at the head of the next is one run.
    edges, times = np.unique((columns + x) * height + rows + y, return_counts=True)
    counts = np.diff(edges[times == 1], prepend=0, append=width * height).tolist()
    encoded: RunLengths = frPyObjects({"size": [height, width], "counts": counts}, height, width)
    return encoded
