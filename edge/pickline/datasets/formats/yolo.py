"""YOLO's text files: a line is a class, then a centre and a size, or an outline, in shares of the picture."""

import re
from pathlib import Path

import numpy as np

from pickline.arrays import Size
from pickline.datasets.formats.class_names import ClassNames
from pickline.datasets.formats.documents import read_text
from pickline.datasets.formats.fields import Labelled, at, label_of, number_of, points_of
from pickline.datasets.labels import Label

MOST_SHARE = 1.5
"""A piece may overhang the picture. A larger number must be in pixels."""


def read_yolo(file: Path, size: Size, names: ClassNames) -> Labelled:
    labels = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        fields = _fields(line)
        if fields:
            with at(f"line {number}"):
                labels.append(_label(fields, size, names))
    return Labelled(labels)


def _label(fields: list[str], size: Size, names: ClassNames) -> Label:
    if len(fields) < 5:
        raise ValueError("it needs a class, then 4 numbers or an outline, with spaces between them")
    numbers = [number_of(field) for field in fields[1:]]
    # A number left over at the end is CVAT's track id, or a model's score.
    points = points_of(numbers[: len(numbers) // 2 * 2])
    if points.max() > MOST_SHARE:
        raise ValueError("its numbers must be shares of the picture, from 0 to 1, and not pixels")
    name = names.of(number_of(fields[0]))
    points = points * size
    if len(points) > 2:
        return label_of(name, None, [points])
    centre, extent = points
    return label_of(name, centre + np.outer([-0.5, 0.5], extent), [])


def _fields(line: str) -> list[str]:
    """A comma parts the fields, unless it stands between digits on a line that something else parts."""
    fields = [each.strip(',"') for each in re.split(r"[\s;]+", line.partition("#")[0].strip())]
    return list(filter(None, fields[0].split(",") if len(fields) == 1 else fields))
