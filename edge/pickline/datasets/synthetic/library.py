"""The real pictures that scenes are composed from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from pickline.arrays import Floats, Image, Size
from pickline.datasets.labels import Dataset
from pickline.datasets.synthetic.cutouts import MARGIN_PX, Cutout, cut_out
from pickline.datasets.synthetic.sampling import log_uniform, one_of
from pickline.errors import PicklineError
from pickline.photos import read_photo

MOST_RAGGEDNESS = 1.3
"""An item's rim over its convex hull's. A longer rim comes of a mask that has taken in some of the board."""


@dataclass(frozen=True, slots=True)
class Library:
    """Textures by kind, and real pieces and printed surfaces by material."""

    textures: dict[str, list[Image]]
    cutouts: dict[str, list[Cutout]]
    prints: dict[str, list[Image]]

    @classmethod
    def load(cls, textures: Path, items: Path, belt_photos: Dataset) -> "Library":
        """`textures` and `items` have a folder for each kind. An item's alpha channel, if it has one, is its mask."""
        library = cls({}, {}, {})
        for path in sorted(textures.glob("*/*")):
            library.textures.setdefault(path.parent.name, []).append(read_photo(path))
        for path in sorted(items.glob("*/*.webp")):
            library._add_item(path.parent.name, np.asarray(cv2.imread(str(path), cv2.IMREAD_UNCHANGED)))
        if not library.textures or not library.prints:
            raise PicklineError(f"{items if library.textures else textures} holds no folders of pictures.")
        for photo in belt_photos.photos:
            for cutout in cut_out(read_photo(photo.path), photo.labels):
                library.cutouts.setdefault(cutout.material, []).append(cutout)
        return library

    def texture(self, rng: Generator, size: Size, kinds: Sequence[str] = (), zoom: float | None = None) -> Floats:
        """A stretch of one of these kinds of texture, or of any. By default it is enlarged to about fill `size`."""
        tile = one_of(rng, self.textures[one_of(rng, [k for k in kinds if k in self.textures] or [*self.textures])])
        zoom = zoom or max(size) / len(tile) * log_uniform(rng, 0.7, 2.5)
        matrix = np.array([[zoom, 0, -rng.uniform(0, size[0])], [0, zoom, -rng.uniform(0, size[1])]])
        return cv2.warpAffine(tile, matrix, size, borderMode=cv2.BORDER_REFLECT).astype(np.float32)

    def grain(self, rng: Generator, size: Size, kinds: Sequence[str] = (), zoom: float | None = None) -> Floats:
        """A texture's light and dark alone, with a mean of 0 and a spread of about 1."""
        grey = cv2.cvtColor(self.texture(rng, size, kinds, zoom), cv2.COLOR_BGR2GRAY)
        mean, spread = cv2.meanStdDev(grey)
        return np.asarray((grey - mean.item()) / (spread.item() + 1))

    def printed(self, rng: Generator, size: Size, materials: Sequence[str] = ()) -> Floats:
        """A part of the surface of a household item."""
        known = [each for each in materials if each in self.prints] or [*self.prints]
        picture = np.rot90(one_of(rng, self.prints[one_of(rng, known)]), int(rng.integers(4)))
        height, width = (max(round(side * rng.uniform(0.5, 1)), 1) for side in picture.shape[:2])
        top = rng.integers(picture.shape[0] - height + 1)
        left = rng.integers(picture.shape[1] - width + 1)
        part = picture[top : top + height, left : left + width]
        return cv2.resize(part, size).astype(np.float32) * np.float32(rng.uniform(0.9, 1.4))

    def _add_item(self, material: str, pixels: Image) -> None:
        height, width = pixels.shape[:2]
        self.prints.setdefault(material, []).append(pixels[height // 5 : -height // 5, width // 5 : -width // 5, :3])
        if pixels.shape[2] < 4:
            return
        pixels = np.pad(pixels, [(MARGIN_PX, MARGIN_PX), (MARGIN_PX, MARGIN_PX), (0, 0)])
        # The mask's outermost pixels are partly the board's.
        pixels[..., 3] = cv2.erode(pixels[..., 3], np.ones((3, 3), np.uint8))
        rims, _ = cv2.findContours((pixels[..., 3] > 127).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if len(rims) == 1 and _raggedness(rims[0]) < MOST_RAGGEDNESS:
            outline = cv2.approxPolyDP(rims[0], 1, closed=True)[:, 0] + 0.5
            self.cutouts.setdefault(material, []).append(Cutout(material, pixels, outline))


def _raggedness(rim: Image) -> float:
    return cv2.arcLength(rim, closed=True) / cv2.arcLength(cv2.convexHull(rim), closed=True)
