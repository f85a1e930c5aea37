"""Masks in COCO's run lengths, made without a picture-sized array for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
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
    """Detections with their masks as run lengths, which take little memory and which pycocotools reads."""

    masks: list[RunLengths] = field(kw_only=True)

    @classmethod
    def of(cls, found: Sequence[Instance], materials: int, size: Size) -> "Masked":
        detections = Detections.of_instances(found, materials)
        masks = [_encoded(each.mask, each.corner, size) for each in found]
        return cls(detections.boxes, detections.scores, masks=masks)


def run_lengths_of(label: Label, size: Size) -> RunLengths:
    covered = cover(size, label.polygons)
    if covered is None:
        return _encoded(np.zeros((1, 1), bool), (0, 0), size)
    (rows, columns), mask = covered
    return _encoded(mask > 127, (columns.start, rows.start), size)


def _encoded(mask: Image, corner: tuple[int, int], size: Size) -> RunLengths:
    x, y = corner
    width, height = size
    by_columns = mask[: height - y, : width - x].T.astype(np.int8)
    columns, rows = np.nonzero(np.diff(by_columns, prepend=0, append=0))
    # A run that ends at the foot of one column and starts again at the head of the next is one run.
    edges, times = np.unique((columns + x) * height + rows + y, return_counts=True)
    counts = np.diff(edges[times == 1], prepend=0, append=width * height).tolist()
    encoded: RunLengths = frPyObjects({"size": [height, width], "counts": counts}, height, width)
    return encoded
