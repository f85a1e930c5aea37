"""Batches of scenes for the class-agnostic detector and segmenter."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from numpy.random import Generator

from pickline.arrays import Image
from pickline.datasets.synthetic.camera import photograph
from pickline.datasets.synthetic.composer import Composer
from pickline.datasets.synthetic.sampling import weighted
from pickline.datasets.synthetic.scenes import Scene
from pickline.geometry import PADDING
from pickline_train.data.augment import new_generator
from pickline_train.data.scenes import Scenes, SceneSettings
from pickline_train.data.targets import BoxTargets
from pickline_train.pretraining.loop import Batch
from pickline_train.pretraining.sources import Sources

SIDE = 256
REAL_SHARE = 0.17
"""Of the scenes, those that are crops of the real belt's photos."""
REAL_PHOTO_SIDES = {448: 2, 170: 1}
"""With how often each comes. At the second, the pieces are about as small as the detector is to find."""
COLOURED_SHARE = 0.1
BLUR_PX = 7
LEAST_BOX_PX = 2
_AROUND = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


class SceneBatches(torch.utils.data.IterableDataset[Batch]):
    """An endless series of batches of composed scenes, with some crops of real photos among them.

    `pixels` are uint8 BGR. `boxes` has a row for each piece: its scene, then x0, y0, x1, y1 in pixels.
    """

    def __init__(self, sources: Sources, batch: int, with_classes: bool = False) -> None:
        photos, _ = sources.belt_photos
        self._real: dict[Scenes, float] = {}
        for photo_side, weight in REAL_PHOTO_SIDES.items():
            scenes = Scenes(photos, SceneSettings(SIDE, photo_side), BoxTargets(photos.materials))
            scenes.mosaic = False
            self._real[scenes] = weight
        self._library = sources.library
        self._batch = batch
        self._with_classes = with_classes

    def __iter__(self) -> Iterator[Batch]:
        rng = new_generator()
        composer = Composer(rng, self._library, SIDE)
        while True:
            yield self._collated([self._scene(rng, composer) for _ in range(self._batch)])

    def _scene(self, rng: Generator, composer: Composer) -> Scene:
        real = rng.random() < REAL_SHARE
        scene = self._real_scene(rng) if real else composer.scene()
        if real and rng.random() < 0.3:
            composer.add_pieces(scene)
        if not real or rng.random() < 0.3:
            scene.image = photograph(rng, scene.image, COLOURED_SHARE, BLUR_PX)
        if rng.random() < 0.25:
            _cut_off(scene, int(rng.integers(1, 32)), PADDING if rng.random() < 0.7 else 0)
        return scene

    def _real_scene(self, rng: Generator) -> Scene:
        scenes = weighted(rng, self._real)
        return scenes[int(rng.integers(len(scenes)))]

    def _collated(self, scenes: list[Scene]) -> Batch:
        batch = {"pixels": torch.from_numpy(np.stack([scene.image for scene in scenes]))}
        if self._with_classes:
            return batch | {"classes": torch.from_numpy(np.stack([pieces_and_seams(each.owners) for each in scenes]))}
        rows = [(number, *label.box) for number, scene in enumerate(scenes) for label in scene.labels()]
        boxes = torch.tensor(rows, dtype=torch.float32).reshape(-1, 5)
        return batch | {"boxes": boxes[(boxes[:, 3:] - boxes[:, 1:3]).amin(1) >= LEAST_BOX_PX]}


def pieces_and_seams(owners: Image) -> Image:
    """From each pixel's piece to its class: 0 for the belt, 1 for a piece, and 2 within two pixels of another."""
    highest = cv2.dilate(owners, _AROUND)
    lowest = cv2.erode(np.where(owners > 0, owners, np.iinfo(owners.dtype).max), _AROUND)
    return np.asarray((owners > 0) * (1 + (highest != lowest)), np.uint8)


def turned(batch: Batch) -> Batch:
    """The same scenes, mirrored along x and then transposed."""
    varied = {name: batch[name].flip(2).transpose(1, 2).contiguous() for name in {"pixels", "classes"} & set(batch)}
    if "boxes" in batch:
        scene, x0, y0, x1, y1 = batch["boxes"].unbind(1)
        varied["boxes"] = torch.stack([scene, y0, SIDE - x1, y1, SIDE - x0], 1)
    return varied


def _cut_off(scene: Scene, rows: int, level: int) -> None:
    """Covers the bottom, as the padding of an input or a video's black bar does."""
    scene.image[-rows:] = level
    scene.owners[-rows:] = 0
