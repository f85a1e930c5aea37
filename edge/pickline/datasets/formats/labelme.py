"""LabelMe's JSON."""

import base64
import math
from pathlib import Path
from typing import Any

import numpy as np

from pickline.arrays import Floats
from pickline.datasets.formats.documents import read_json
from pickline.datasets.formats.fields import Labelled, at, ellipse, label_of, points_of, size_from
from pickline.datasets.masks import outlines_of
from pickline.photos import decode_photo


def read_labelme(file: Path) -> Labelled:
    """Polygons with the same label and group are parts of one piece."""
    document = read_json(file)
    labels = []
    groups: dict[tuple[str, Any], list[Floats]] = {}
    for number, shape in enumerate(document["shapes"], 1):
        kind = shape.get("shape_type") or "polygon"
        with at(f"shape {number}"):
            points = points_of(np.ravel(shape["points"]).tolist())
            if kind == "rectangle":
                labels.append(label_of(shape["label"], points, []))
            elif kind == "mask":
                labels.append(label_of(shape["label"], points, _outlines(shape.get("mask"), points, file)))
            else:
                group = f"shape {number}" if shape.get("group_id") is None else shape["group_id"]
                groups.setdefault((shape["label"], group), []).append(_polygon(kind, points))
    labels += [label_of(name, None, parts) for (name, _), parts in groups.items()]
    return Labelled(labels, size_from(document.get("imageWidth"), document.get("imageHeight")))


def _polygon(kind: str, points: Floats) -> Floats:
    if kind == "circle":
        centre, on_rim = points
        return ellipse(centre, np.full(2, math.dist(centre, on_rim)))
    if kind in ("polygon", "oriented_rectangle"):
        return points
    raise ValueError(f"a {kind} does not enclose a piece")


def _outlines(encoded: str | None, box_corners: Floats, file: Path) -> list[Floats]:
    """A mask is a PNG of the box, in Base64."""
    if not encoded:
        return []
    mask = decode_photo(base64.b64decode(encoded), f"a mask in {file}")[..., 0] > 0
    x, y = box_corners.min(axis=0).astype(int).tolist()
    return outlines_of(mask.view(np.uint8), (x, y))
