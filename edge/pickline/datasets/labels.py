"""Labelled photos, whatever format they came in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pickline.arrays import Box, Floats, Size


@dataclass(frozen=True, slots=True, eq=False)
class Label:
    """One piece, in the pixels of the upright photo. The photo's top left corner is (0, 0)."""

    material: str
    box: Box
    """x0, y0, x1, y1."""
    polygons: tuple[Floats, ...] = ()
    """The outline, as one (n, 2) array for each visible part. Empty when only the box is known."""
    model_labelled: tuple[str, ...] = ()
    """Which of `box`, `outline` and `material` a model made, and no person."""
    score: float | None = None
    """The probability of the material, where a model named it."""

    def __str__(self) -> str:
        return f"the {self.material} at {[round(side) for side in self.box]}"

    def scaled(self, factor: float) -> "Label":
        x0, y0, x1, y1 = (side * factor for side in self.box)
        return replace(self, box=(x0, y0, x1, y1), polygons=tuple(part * factor for part in self.polygons))


@dataclass(frozen=True, slots=True)
class Photo:
    """A picture file and its labels."""

    path: Path
    size: Size
    labels: tuple[Label, ...]
    cluster: int | None = None
    """Its `clusterID`, which it shares with the photos that are nearly the same."""
    crowds: tuple[Label, ...] = ()
    """COCO's regions of many pieces, from which no model learns."""

    @property
    def named_whole(self) -> bool:
        """Whether one label names the whole picture, as in a folder for each material."""
        return [(label.box, bool(label.polygons)) for label in self.labels] == [((0, 0, *self.size), False)]

    def renamed(self, names: Mapping[str, str]) -> "Photo":
        return replace(self, labels=tuple(replace(label, material=names[label.material]) for label in self.labels))


@dataclass(frozen=True, slots=True)
class Dataset:
    """The labelled photos of one split, and the materials in them."""

    photos: tuple[Photo, ...]
    materials: tuple[str, ...]
