"""Batches of pieces as the embedder sees them, on any belt and in any light, each with a plain view of itself."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator

from pickline.arrays import Floats, Image
from pickline.datasets.cutouts import Cutout
from pickline.datasets.labels import Label
from pickline.datasets.masks import fill
from pickline.datasets.scenes import Scene
from pickline.datasets.synthetic.camera import photograph
from pickline.datasets.synthetic.chance import log_uniform, one_of, weighted
from pickline.datasets.synthetic.composer import Composer, Lighting
from pickline.photos import read_photo
from pickline.twin.drawn import draw_piece
from pickline.vision.geometry import bounds, close_up, project, scaling, shifting, turning, warp
from pickline_train.light import vary_light
from pickline_train.pretraining.loop import Batch
from pickline_train.pretraining.sources import Sources

SIDE = 96
MIX = {
    **{"brick": 3, "concrete": 3, "tile": 2, "wood": 2.5, "metal": 2, "plastic": 2.5, "cardboard": 2},
    **{"rubber": 1, "paper": 1.5, "glass": 0.6, "trash": 0.8, "textile": 0.6, "device": 1.5, "belt": 0.4},
}
"""The classes that the embedder learns to tell apart, and how often each is composed."""
CLASSES = list(MIX)
REAL_SHARE, TWIN_SHARE = 0.2, 0.01
"""Pieces where they lie in the real belt's photos, and the twin's drawn ones."""
COLOURED_SHARE, BLUR_PX = 0.04, 9
PLAIN_GREY = 90


@dataclass(frozen=True, slots=True, eq=False)
class _View:
    image: Image
    mask: Image
    material: str


class CloseUpBatches(torch.utils.data.IterableDataset[Batch]):
    """`pixels` are what a camera gives. `plain` is the piece alone, in its own colours. `classes` index CLASSES."""

    def __init__(self, sources: Sources, batch: int, real_share: float = REAL_SHARE) -> None:
        self._library, self._batch, self._real_share = sources.library, batch, real_share
        photos = ((read_photo(photo.path), photo.labels) for photo in sources.belt_photos[0].photos)
        self._real = [(image, label) for image, labels in photos for label in labels]

    def __iter__(self) -> Iterator[Batch]:
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        composer = Composer(rng, self._library, 2 * SIDE)
        while True:
            pixels, plain, classes = zip(*(self._sample(rng, composer) for _ in range(self._batch)), strict=True)
            parts = {"pixels": np.stack(pixels), "plain": np.stack(plain), "classes": np.array(classes)}
            yield {name: torch.from_numpy(part) for name, part in parts.items()}

    def _sample(self, rng: Generator, composer: Composer) -> tuple[Image, Image, int]:
        real = rng.random() < self._real_share
        view = _in_its_photo(rng, *one_of(rng, self._real)) if real else _composed(rng, composer)
        plain = cv2.copyTo(view.image, view.mask, np.full_like(view.image, PLAIN_GREY))
        image = _cut_by_the_edge(rng, view.image) if rng.random() < 0.08 else view.image
        if real and rng.random() < 0.7:
            return vary_light(rng, image), plain, CLASSES.index(view.material)
        if rng.random() < 0.2:
            coarse = (round(log_uniform(rng, 22, 80)),) * 2
            image = cv2.resize(cv2.resize(image, coarse, interpolation=cv2.INTER_AREA), (SIDE, SIDE))
        return photograph(rng, image, COLOURED_SHARE, BLUR_PX), plain, CLASSES.index(view.material)


def turned(batch: Batch) -> Batch:
    """The same pieces, a quarter turn on."""
    return batch | {name: batch[name].rot90(1, (1, 2)).contiguous() for name in ("pixels", "plain")}


def _framed(rng: Generator, outline: Floats) -> Floats:
    """The close-up of a box that is a little off, as a detector's is."""
    box = bounds(outline)
    errors = rng.normal(0, 0.03, 4) * np.tile(box[2:] - box[:2], 2)
    return close_up((box + errors).tolist(), (SIDE, SIDE))


def _in_its_photo(rng: Generator, photo: Image, label: Label) -> _View:
    pose = turning(rng.uniform(0, math.tau)) @ scaling(1, one_of(rng, (-1, 1)) * math.exp(rng.normal(0, 0.06)))
    matrix = _framed(rng, project(pose, np.vstack(label.polygons))) @ pose
    mask = fill((SIDE, SIDE), [project(matrix, polygon) for polygon in label.polygons])
    return _View(warp(photo, matrix, (SIDE, SIDE)), mask, label.material)


def _composed(rng: Generator, composer: Composer) -> _View:
    """On a stretch of belt, often with neighbours under it or on it."""
    belt, side = composer.belt(fresh_share=0.03), round(log_uniform(rng, SIDE / 3, 2 * SIDE))
    top, left = rng.integers(2 * SIDE - side + 1, size=2)
    scene = Scene(cv2.resize(belt[top : top + side, left : left + side], (SIDE, SIDE)))
    material, lighting = weighted(rng, MIX), Lighting.random(rng)
    if material == "belt":
        return _View(scene.image, np.full((SIDE, SIDE), 255, np.uint8), material)
    cutout: Cutout = draw_piece(rng) if rng.random() < TWIN_SHARE else composer.piece(material, SIDE, fresh_share=0.5)
    for _ in range(weighted(rng, {0: 6, 1: 2, 2: 1.5})):
        _lay_neighbour(rng, composer, scene, lighting, rng.uniform(0.45, 0.9))
    pose = composer.pose(cutout, SIDE)
    matrix = _framed(rng, project(pose, cutout.outline)) @ pose
    composer.lay(scene, cutout, matrix, lighting, math.exp(rng.normal(0.03, 0.15)))
    own = scene.owners.max()
    if rng.random() < 0.12:
        _lay_neighbour(rng, composer, scene, lighting, rng.uniform(0.55, 0.9))
    return _View(scene.image, (scene.owners == own).view(np.uint8), cutout.material)


def _lay_neighbour(rng: Generator, composer: Composer, scene: Scene, lighting: Lighting, distance: float) -> None:
    other = composer.piece(composer.any_material(), SIDE, fresh_share=0)
    place = SIDE / 2 + turning(rng.uniform(0, math.tau))[:2, 0] * distance * SIDE
    composer.lay(scene, other, shifting(*place) @ composer.pose(other, SIDE * rng.uniform(0.4, 1)), lighting)


def _cut_by_the_edge(rng: Generator, image: Image) -> Image:
    """Beyond the edge of a frame, a close-up repeats the last pixels."""
    image, rows = np.rot90(image, int(rng.integers(4))).copy(), int(rng.integers(8, SIDE // 3))
    image[:rows] = image[rows]
    return image
