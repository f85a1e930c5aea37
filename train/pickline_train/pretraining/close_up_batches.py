"""Batches of pieces as the embedder sees them: on any belt, and in any light."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from numpy.random import Generator

from pickline.arrays import Floats, Image
from pickline.datasets.labels import Label
from pickline.datasets.synthetic.camera import photograph
from pickline.datasets.synthetic.composer import Composer, Lighting
from pickline.datasets.synthetic.cutouts import Cutout
from pickline.datasets.synthetic.library import Library
from pickline.datasets.synthetic.sampling import log_uniform, one_of, weighted
from pickline.datasets.synthetic.scenes import Scene
from pickline.geometry import bounds, close_up, project, scaling, shifting, turning, warp
from pickline_train.data.augment import vary_light
from pickline_train.pretraining.loop import Batch
from pickline_train.pretraining.specimens import MIX, Specimen

SIDE = 96
CLASSES = [*MIX, "belt"]
NO_SPECIMEN = -1
BARE_SHARE = 0.015
"""Of the close-ups: those of bare belt."""
IN_PHOTO_SHARE = 0.28
"""Of the close-ups: those of a piece where it lies in its photo."""
REAL_SHARE = 0.45
"""Of the composed ones, for a material that has both real and drawn specimens."""
COLOURED_SHARE = 0.04
BLUR_PX = 9


class CloseUpBatches(torch.utils.data.IterableDataset[Batch]):
    """An endless source of batches of close-ups.

    `pixels` are uint8 BGR. `classes` index CLASSES, and `specimens` the specimens.
    """

    def __init__(self, library: Library, specimens: Sequence[Specimen], batch: int) -> None:
        self._library = library
        self._specimens = specimens
        self._batch = batch
        self._in_photos = [number for number, specimen in enumerate(specimens) if specimen.photo]
        self._by_kind: dict[tuple[str, bool], list[int]] = {}
        for number, specimen in enumerate(specimens):
            self._by_kind.setdefault((specimen.cutout.material, specimen.real), []).append(number)
        self._mix = {}
        for material, real in self._by_kind:
            share = REAL_SHARE if real else 1 - REAL_SHARE
            self._mix[material, real] = MIX[material] * (share if (material, not real) in self._by_kind else 1)

    def __iter__(self) -> Iterator[Batch]:
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        composer = Composer(rng, self._library, 2 * SIDE)
        while True:
            pixels, numbers = zip(*(self._sample(rng, composer) for _ in range(self._batch)), strict=True)
            names = ["belt" if each == NO_SPECIMEN else self._specimens[each].cutout.material for each in numbers]
            yield {
                "pixels": torch.from_numpy(np.stack(pixels)),
                "classes": torch.tensor([CLASSES.index(name) for name in names]),
                "specimens": torch.tensor(numbers),
            }

    def _sample(self, rng: Generator, composer: Composer) -> tuple[Image, int]:
        kind = rng.random()
        if kind < BARE_SHARE:
            return _filmed(rng, _stretch_of_belt(rng, composer)), NO_SPECIMEN
        if kind < BARE_SHARE + IN_PHOTO_SHARE:
            number = one_of(rng, self._in_photos)
            photo = self._specimens[number].photo
            assert photo
            image = _in_its_photo(rng, *photo)
            return vary_light(rng, image) if rng.random() < 0.8 else _filmed(rng, image), number
        number = one_of(rng, self._by_kind[weighted(rng, self._mix)])
        return _filmed(rng, self._composed(rng, composer, self._specimens[number].cutout)), number

    def _composed(self, rng: Generator, composer: Composer, cutout: Cutout) -> Image:
        """Often with neighbours under it or on it."""
        scene = Scene(_stretch_of_belt(rng, composer))
        lighting = Lighting.random(rng)

        def lay_neighbour(nearest: float) -> None:
            other = one_of(rng, self._specimens).cutout
            place = SIDE / 2 + turning(rng.uniform(0, math.tau))[:2, 0] * rng.uniform(nearest, 0.9) * SIDE
            composer.lay(scene, other, shifting(*place) @ composer.pose(other, SIDE * rng.uniform(0.4, 1)), lighting)

        for _ in range(weighted(rng, {0: 6.5, 1: 2.5, 2: 1})):
            lay_neighbour(0.45)
        pose = composer.pose(cutout, SIDE)
        matrix = _framed(rng, project(pose, cutout.outline)) @ pose
        composer.lay(scene, cutout, matrix, lighting, math.exp(rng.normal(0.03, 0.15)))
        if rng.random() < 0.12:
            lay_neighbour(0.55)
        return scene.image


def turned(batch: Batch) -> Batch:
    """The same pieces, a quarter turn on."""
    return batch | {"pixels": batch["pixels"].rot90(1, (1, 2)).contiguous()}


def _framed(rng: Generator, outline: Floats) -> Floats:
    """The close-up of a box that is a little off, as a detector's is."""
    box = bounds(outline)
    errors = rng.normal(0, 0.03, 4) * np.tile(box[2:] - box[:2], 2)
    return close_up((box + errors).tolist(), (SIDE, SIDE))


def _in_its_photo(rng: Generator, photo: Image, label: Label) -> Image:
    pose = turning(rng.uniform(0, math.tau)) @ scaling(1, one_of(rng, (-1, 1)) * math.exp(rng.normal(0, 0.06)))
    return warp(photo, _framed(rng, project(pose, label.polygons[0])) @ pose, (SIDE, SIDE))


def _stretch_of_belt(rng: Generator, composer: Composer) -> Image:
    belt = composer.belt(fresh_share=0.02)
    side = round(log_uniform(rng, SIDE / 3, 2 * SIDE))
    top, left = rng.integers(2 * SIDE - side + 1, size=2)
    return cv2.resize(belt[top : top + side, left : left + side], (SIDE, SIDE))


def _filmed(rng: Generator, image: Image) -> Image:
    """Some pieces are small in their frame. Some lie at its edge, beyond which a close-up repeats the last pixels."""
    if rng.random() < 0.1:
        image = np.rot90(image, int(rng.integers(4))).copy()
        rows = int(rng.integers(8, round(0.42 * SIDE)))
        image[:rows] = image[rows]
    if rng.random() < 0.2:
        coarse = (round(log_uniform(rng, 22, 80)),) * 2
        image = cv2.resize(cv2.resize(image, coarse, interpolation=cv2.INTER_AREA), (SIDE, SIDE))
    return photograph(rng, image, COLOURED_SHARE, BLUR_PX)
