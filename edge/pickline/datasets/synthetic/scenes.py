"""A labelled picture under composition: pieces are laid on it, and the labels follow what stays visible."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from pickline.arrays import Floats, Image
from pickline.datasets.labels import Label
from pickline.datasets.masks import cover
from pickline.datasets.synthetic.cutouts import Cutout, paste
from pickline.geometry import bounds, corners, project, scaling, shifting, turning

LEAST_VISIBLE = 0.15
"""A piece of which less shows, under others or at the picture's edge, carries no label."""
MOST_COVERED = 0.55
"""A new piece hides no more than this share of a piece below."""


@dataclass(frozen=True, slots=True, eq=False)
class _Laid:
    """A piece in a scene, with its whole outline."""

    material: str
    outline: Floats
    area: float


class Scene:
    """A picture that pieces are laid on, with the piece that is on top at each pixel."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.size = image.shape[1], image.shape[0]
        self.owners = np.zeros(image.shape[:2], np.int16)
        """For each pixel, the number from 1 of the piece on top. 0 is the belt."""
        self._laid: list[_Laid] = []

    def note(self, label: Label, matrix: Floats) -> None:
        """Records a piece that the picture already shows. `matrix` leads from its photo to the picture."""
        polygons = [project(matrix, part) for part in label.polygons or (corners(*label.box),)]
        covered = cover(self.size, polygons)
        if covered:
            self._claim(label.material, polygons, *covered)

    def drop(self, rng: Generator, cutout: Cutout, scale: float, piled: bool, gain: float = 1) -> None:
        """Lays a piece at a random angle: against another if `piled`, else on free belt, if there is room."""
        pose = turning(rng.uniform(0, math.tau)) @ scaling(scale, scale * rng.choice([-1, 1])) @ cutout.centred
        place = self.place_for(rng, project(pose, cutout.outline), piled, tries=6)
        if place is not None:
            shadow = (rng.normal(0, 2 * scale), rng.normal(0, 2 * scale))
            self.lay(cutout, shifting(*place) @ pose, shadow, gain * math.exp(rng.normal(0, 0.1)))

    def place_for(
        self, rng: Generator, outline: Floats, piled: bool, tries: int, centre_inside: bool = False
    ) -> Floats | None:
        """A random place for a centred outline: against another piece if `piled`, else on free belt."""
        for _ in range(tries):
            place = self._beside(rng, outline) if piled and self._laid else rng.uniform(0, self.size)
            if centre_inside and ((place < 0) | (place > self.size)).any():
                continue
            if self.hides(outline + place) <= (MOST_COVERED if piled else 0):
                return place
        return None

    def lay(
        self,
        cutout: Cutout,
        matrix: Floats,
        shadow_px: tuple[float, float],
        gain: float,
        darkness: float = 0.5,
        opacity_gain: float = 1,
    ) -> None:
        """Paints a piece and records it. With an `opacity_gain`, a translucent piece counts as covering the belt."""
        pasted = paste(self.image, cutout, matrix, shadow_px, gain, darkness)
        if pasted:
            region, mask = pasted
            outline = project(matrix, cutout.outline)
            self._claim(cutout.material, [outline], region, cv2.convertScaleAbs(mask, alpha=opacity_gain))

    def labels(self) -> tuple[Label, ...]:
        """Boxes around what can be seen of each piece."""
        labels = []
        for number in self._labelled():
            laid = self._laid[number - 1]
            x, y, width, height = cv2.boundingRect((self.owners == number).view(np.uint8))
            seen = np.array([x, y, x + width, y + height])
            whole = bounds(laid.outline)
            # The outline is finer than the mask, so it decides each side that nothing hides.
            box = np.clip(np.where(abs(seen - whole) < 2, whole, seen), 0, self.size * 2)
            labels.append(Label(laid.material, tuple(box.tolist())))
        return tuple(labels)

    def numbered(self) -> Image:
        """For each pixel, the number from 1 of its piece among `labels()`, or 0."""
        numbers = np.zeros(len(self._laid) + 1, np.int16)
        labelled = self._labelled()
        numbers[labelled] = np.arange(1, len(labelled) + 1)
        return np.asarray(numbers[self.owners])

    def outlined(self) -> list[Label]:
        """Each piece with its whole outline, for a scene in which none lies on another."""
        boxes = (np.clip(bounds(laid.outline), 0, self.size * 2).tolist() for laid in self._laid)
        return [Label(laid.material, tuple(box), (laid.outline,)) for laid, box in zip(self._laid, boxes, strict=True)]

    def classes(self, materials: Sequence[str]) -> Image:
        """For each pixel, 0 for the belt, or the material's number from 1."""
        numbers = np.array([0, *(materials.index(laid.material) + 1 for laid in self._laid)], np.uint8)
        return np.asarray(numbers[self.owners])

    def _labelled(self) -> list[int]:
        visible = np.bincount(self.owners.ravel(), minlength=len(self._laid) + 1)
        return [n for n, laid in enumerate(self._laid, 1) if visible[n] >= max(LEAST_VISIBLE * laid.area, 12)]

    def _claim(self, material: str, polygons: list[Floats], region: tuple[slice, slice], mask: Image) -> None:
        """Records a piece that has been painted in this region."""
        area = sum(cv2.contourArea(polygon.astype(np.float32)) for polygon in polygons)
        self._laid.append(_Laid(material, np.vstack(polygons), area))
        self.owners[region][mask > 127] = len(self._laid)

    def _beside(self, rng: Generator, outline: Floats) -> Floats:
        """A place at which a piece with this outline lies against, or partly on, one of the others."""
        other = self._laid[rng.integers(len(self._laid))].outline
        distance = rng.uniform(0.45, 0.95) * (np.ptp(other, axis=0).mean() + np.ptp(outline, axis=0).mean()) / 2
        return np.asarray(other.mean(axis=0) + turning(rng.uniform(0, math.tau))[:2, 0] * distance)

    def hides(self, outline: Floats) -> float:
        """The largest share of any piece that would be out of sight with this outline on top."""
        placed = cover(self.size, [outline])
        covered = np.bincount(self.owners[placed[0]][placed[1] > 127]) if placed else np.zeros(1)
        shares = [
            1 - (np.count_nonzero(self.owners == number) - covered[number]) / max(self._laid[number - 1].area, 1)
            for number in np.flatnonzero(covered[1:]) + 1
        ]
        return float(max([*shares, 1e-3])) if shares else 0
