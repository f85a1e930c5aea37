"""What a classifier trains on."""

import functools
import math
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator

from pickline.arrays import Floats, Image
from pickline.datasets.close_ups import close_up_of
from pickline.datasets.labels import Dataset
from pickline.geometry import scaling, shifting, turning, warp
from pickline.photos import read_photo
from pickline_train.data.augment import new_generator, vary_light

MEMORY_BYTES = 2**31
MARGIN = 1.4
"""Pieces are kept this much larger than the input, so that a view can come closer."""

View = dict[str, Any]


class AugmentedViews(torch.utils.data.Dataset[View]):
    """A torch dataset of each labelled piece, turned, mirrored and in other light, anew each time."""

    def __init__(self, dataset: Dataset, side: int, per_piece: int, zooms: bool, workers: int = 0) -> None:
        self._side = side
        self._per_piece = per_piece
        self._zooms = zooms
        self._kept_side = round(side * MARGIN)
        self._pieces = [(photo, label) for photo in dataset.photos for label in photo.labels]
        self.materials = [dataset.materials.index(label.material) for _, label in self._pieces]
        self._photo = functools.lru_cache(1)(read_photo)
        in_a_worker = MEMORY_BYTES // (3 * self._kept_side**2 * max(workers, 1))
        self.picture = functools.lru_cache(in_a_worker)(self._picture)

    def __len__(self) -> int:
        return self._per_piece * len(self._pieces)

    def __getitem__(self, index: int) -> View:
        piece = index % len(self._pieces)
        rng = new_generator()
        pose = self._pose(rng)
        matrix = _from_unit(self._side) @ pose @ np.linalg.inv(_from_unit(self._kept_side))
        image = vary_light(rng, warp(self.picture(piece), matrix, (self._side, self._side)))
        return {
            "img": cv2.cvtColor(image, cv2.COLOR_BGR2RGB),
            "cls": self.materials[piece],
            "piece": piece,
            "source": np.linalg.inv(pose)[:2].astype(np.float32),
        }

    def collate_fn(self, views: list[View]) -> View:
        batch: View = torch.utils.data.default_collate(views)
        return batch | {"img": batch["img"].permute(0, 3, 1, 2)}

    def _pose(self, rng: Generator) -> Floats:
        """From the piece's picture to the view, each as a square that reaches from -1 to 1."""
        zoom = math.exp(rng.uniform(-0.05, math.log(MARGIN))) if self._zooms else 1
        angle = rng.integers(4) * math.pi / 2 + (rng.uniform(-0.5, 0.5) if rng.random() < 0.5 else 0)
        stretch = rng.choice([-1, 1]) * math.exp(rng.normal(0, 0.1 * self._zooms))
        shift = rng.uniform(-1, 1, 2) * abs(zoom - 1) * 0.8
        return np.asarray(shifting(*shift) @ turning(angle) @ scaling(zoom * stretch, zoom))

    def _picture(self, index: int) -> Image:
        photo, label = self._pieces[index]
        return close_up_of(photo, label, self._photo(photo.path), (self._kept_side, self._kept_side))


def _from_unit(side: int) -> Floats:
    return scaling(side / 2, side / 2) @ shifting(1, 1)
