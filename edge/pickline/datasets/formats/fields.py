"""What the parsers of label files share. Each raises ValueError, or KeyError for a missing field, on a faulty file."""

import math
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pickline.arrays import Floats, Size
from pickline.datasets.formats.spelling import tidy
from pickline.datasets.labels import Label
from pickline.geometry import bounds, corners, project, shifting, turning

POINTS_ON_AN_ELLIPSE = 24


@dataclass(frozen=True, slots=True)
class Labelled:
    """What a label file says of one photo."""

    labels: list[Label]
    size: Size | None = None
    """The size of the picture that was labelled, where the format records it."""
    cluster: int | None = None
    crowds: list[Label] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Annotations:
    """What a COCO or VIA file says of all its photos."""

    photos: list[tuple[str, Labelled]]
    """Each with its file's name."""
    classes: set[str] = field(default_factory=set)
    """Those that the file declares, whether or not it uses them."""
    warnings: list[str] = field(default_factory=list)


@contextmanager
def at(place: str) -> Iterator[None]:
    """Says where in the file a fault lies."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def name_of(value: Any) -> str:
    """Empty for anything that is no name."""
    return tidy(value) if isinstance(value, str | int | float) else ""


def label_of(name: Any, box_corners: Floats | None, parts: list[Floats]) -> Label:
    material = name_of(name)
    if not material:
        raise ValueError("a piece has no name")
    if box_corners is None and not parts:
        raise ValueError("a piece has no box or outline")
    box = bounds(np.vstack(parts) if box_corners is None else box_corners)
    return Label(material, tuple(box.tolist()), tuple(parts))


def points_of(numbers: Any) -> Floats:
    """(n, 2), from x and y by turns."""
    if len(numbers) % 2:
        raise ValueError(f"a list of {len(numbers)} coordinates is not made of pairs")
    return np.array([number_of(each) for each in numbers]).reshape(-1, 2)


def number_of(value: Any) -> float:
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{reprlib.repr(value)} is not a number")
    return number


def size_from(width: Any, height: Any) -> Size | None:
    size = (round(number_of(width or 0)), round(number_of(height or 0)))
    return size if all(size) else None


def turned_box(box_corners: Floats, degrees: Any) -> Floats:
    """CVAT writes a turned box as it was before the turn, and the angle as the attribute `rotation`."""
    try:
        radians = math.radians(number_of(degrees))
    except ValueError:
        return box_corners  # It is missing, or is a user's own attribute of that name.
    if not radians:
        return box_corners
    centre = box_corners.mean(axis=0)
    return project(shifting(*centre) @ turning(radians), corners(*bounds(box_corners - centre)))


def ellipse(centre: Floats, radii: Floats, radians: float = 0) -> Floats:
    angles = np.linspace(0, math.tau, POINTS_ON_AN_ELLIPSE, endpoint=False)
    return project(shifting(*centre) @ turning(radians), np.column_stack([np.cos(angles), np.sin(angles)]) * radii)
