"""Training scenes: turned and scaled crops of the photos, with more pieces laid on them.

A crop that is full of pieces teaches as much as a whole photo for a quarter of the arithmetic.
"""

import functools
import math
from collections import deque
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator

from pickline.arrays import Floats, Image, Size
from pickline.datasets.labels import Dataset, Label, Photo
from pickline.datasets.synthetic.cutouts import Cutout, cut_out
from pickline.datasets.synthetic.scenes import Scene
from pickline.datasets.synthetic.surfaces import BELT_COLOURS, draw_belt
from pickline.geometry import PADDING, bounds, corners, project, resize, scaled, scaling, shifting, turning, warp
from pickline.photos import read_photo
from pickline_train.data.augment import new_generator, vary_light
from pickline_train.data.targets import Targets

SCENES_PER_PHOTO = 8
MEMORY_BYTES = 2**32
PHOTOS_FOR_CUTOUTS = 600
TYPICAL_PIECE_PX = 60
"""Fewer pieces are laid on a scene where they are longer than this."""
THUMBNAIL_STEP = 16


@dataclass(frozen=True, slots=True)
class SceneSettings:
    """The size, scale and number of a run's scenes."""

    crop: int
    """A scene's side."""
    photo_side: int
    zoom: float | None = None
    """If set, photos are resized by this factor, and not to `photo_side`."""
    per_photo: int = SCENES_PER_PHOTO
    any_light: bool = False

    def scale_of(self, photo: Photo) -> float:
        """From the photo to what the model sees."""
        return self.zoom or self.photo_side / max(photo.size)


@dataclass(frozen=True, slots=True, eq=False)
class _Loaded:
    image: Image
    labels: tuple[Label, ...]
    scale: float
    """From this image to what the model sees."""
    background_weights: Floats
    """For each cell of a thumbnail, the probability that a crop with no piece at its centre is taken there."""


class Scenes(torch.utils.data.Dataset[Scene]):
    """An endless variety of square scenes, as a torch dataset that Ultralytics' loader can draw from."""

    def __init__(self, dataset: Dataset, settings: SceneSettings, targets: Targets, workers: int = 0) -> None:
        """Each of the loader's `workers` keeps its own photos in memory."""
        self._photos = dataset.photos
        self._settings = settings
        self._targets = targets
        largest_bytes = max(3 * math.prod(scaled(photo.size, self._kept_scale(photo))) for photo in dataset.photos)
        in_memory = MEMORY_BYTES // largest_bytes
        in_a_worker = in_memory // max(workers, 1)
        self._recent: deque[_Loaded] = deque(maxlen=max(in_a_worker, 2))
        self._all_fit = len(dataset.photos) <= in_a_worker
        self._load = functools.cache(self._read) if self._all_fit else self._read
        self._density = self._piece_density()
        self._cutouts = self._cutouts_of(_rarest(dataset, min(PHOTOS_FOR_CUTOUTS, 2 * in_memory)))
        self.mosaic = True
        """Ultralytics clears this for the last epochs, in which scenes stay close to the photos."""

    def __len__(self) -> int:
        return self._settings.per_photo * len(self._photos)

    def __getitem__(self, index: int) -> Scene:
        rng = new_generator()
        crop = self._settings.crop
        zoom = 2 ** (rng.uniform(-1, 1) if rng.random() < 0.25 else rng.normal(0, 0.15))
        if self._cutouts and rng.random() < (0.15 if self.mosaic else 0.05):
            colour = BELT_COLOURS[rng.integers(len(BELT_COLOURS))]
            scene = Scene(draw_belt(rng, (crop, crop), colour, rng.uniform(0, 2)))
            most_added = 30
        else:
            photo = self._photos[index % len(self._photos)]
            scene = self._crop_of(rng, self._photo_for(rng, photo), zoom)
            most_added = 26 if self.mosaic else 8
        room = (self._density * crop / 256 / max(zoom, 1)) ** 2
        self._add_pieces(rng, scene, round(rng.uniform(0, most_added) * room), zoom)
        if self._settings.any_light:
            scene.image = cv2.convertScaleAbs(scene.image, alpha=2 ** rng.uniform(-1.3, 0.4))
        scene.image = vary_light(rng, scene.image)
        return scene

    def collate_fn(self, scenes: list[Scene]) -> dict[str, Any]:
        """A batch as the loss reads it: RGB pictures, and their targets."""
        images = np.stack([cv2.cvtColor(scene.image, cv2.COLOR_BGR2RGB) for scene in scenes])
        return {"img": torch.from_numpy(images).permute(0, 3, 1, 2), **self._targets(scenes)}

    def _piece_density(self) -> float:
        """Along a side, as a share of the usual. At the photos' own resolution, pieces may be of any length."""
        if not self._settings.zoom:
            return 1
        lengths = [length * self._settings.zoom for photo in self._photos for length in lengths_in(photo)]
        return min(1, TYPICAL_PIECE_PX / float(np.median(lengths)))

    def _cutouts_of(self, photos: list[Photo]) -> dict[str, list[tuple[Cutout, float]]]:
        """By material, each with its scale to what the model sees."""
        cutouts: dict[str, list[tuple[Cutout, float]]] = {}
        for photo in photos:
            loaded = self._load(photo)
            for cutout in cut_out(loaded.image, loaded.labels):
                cutouts.setdefault(cutout.material, []).append((cutout, loaded.scale))
        return cutouts

    def _photo_for(self, rng: Generator, photo: Photo) -> _Loaded:
        """Where the photos do not fit in memory, each one that is read serves several scenes."""
        if self._all_fit:
            return self._load(photo)
        if not self._recent or rng.random() < 1 / SCENES_PER_PHOTO:
            self._recent.append(self._read(photo))
        return self._recent[rng.integers(len(self._recent))]

    def _crop_of(self, rng: Generator, loaded: _Loaded, zoom: float) -> Scene:
        crop = self._settings.crop
        centre = _crop_centre(rng, loaded)
        # A box with no outline would swell if it were turned by anything but right angles.
        turn_freely = all(label.polygons for label in loaded.labels) and rng.random() < 0.5
        angle = rng.uniform(0, math.tau) if turn_freely else rng.integers(4) * math.pi / 2
        scale = zoom * loaded.scale
        stretch = scaling(scale, scale * rng.choice([-1, 1]) * math.exp(rng.normal(0, 0.06)))
        matrix = shifting(*rng.uniform(0.2, 0.8, 2) * crop) @ turning(angle) @ stretch @ shifting(*-centre)
        if rng.random() < 0.85:
            matrix = _kept_inside(matrix, crop, loaded.image.shape[1::-1])
        scene = Scene(warp(loaded.image, matrix, (crop, crop), PADDING))
        for label in loaded.labels:
            scene.note(label, matrix)
        return scene

    def _add_pieces(self, rng: Generator, scene: Scene, count: int, zoom: float) -> None:
        """Each material is drawn equally often, however rare it is in the photos."""
        by_material = list(self._cutouts.values())
        if not by_material:
            return
        piled_share = rng.choice([0, 0.2, 0.7])
        for _ in range(count):
            cutouts = by_material[rng.integers(len(by_material))]
            cutout, scale = cutouts[rng.integers(len(cutouts))]
            gain = 2 ** rng.uniform(-0.7, 0.9) if self._settings.any_light and rng.random() < 0.6 else 1
            scene.drop(rng, cutout, scale * zoom * math.exp(rng.normal(0, 0.15)), rng.random() < piled_share, gain)

    def _kept_scale(self, photo: Photo) -> float:
        """At which a photo is kept in memory. No scene comes closer than twice the model's scale."""
        return min(1, 2 * self._settings.scale_of(photo))

    def _read(self, photo: Photo) -> _Loaded:
        image = read_photo(photo.path)
        factor = self._kept_scale(photo)
        if factor < 1:
            image = resize(image, scaled(photo.size, factor))
        labels = tuple(label.scaled(factor) for label in photo.labels)
        return _Loaded(image, labels, self._settings.scale_of(photo) / factor, _background_weights(image, labels))


def lengths_in(photo: Photo) -> list[float]:
    return [max(x1 - x0, y1 - y0) for x0, y0, x1, y1 in (label.box for label in photo.labels)]


def _rarest(dataset: Dataset, count: int) -> list[Photo]:
    """Photos for each material in turn, so that a rare one has its share."""
    if len(dataset.photos) <= count:
        return list(dataset.photos)
    by_material = [
        [photo for photo in dataset.photos if any(label.material == name for label in photo.labels)]
        for name in dataset.materials
    ]
    in_turns = (photo for turn in zip_longest(*by_material) for photo in turn if photo)
    return list(dict.fromkeys(in_turns))[:count]


def _crop_centre(rng: Generator, loaded: _Loaded) -> Floats:
    if loaded.labels and rng.random() < 0.75:
        box = loaded.labels[rng.integers(len(loaded.labels))].box
        return np.asarray(np.reshape(box, (2, 2)).mean(axis=0))
    weights = loaded.background_weights
    cell = np.unravel_index(rng.choice(weights.size, p=weights.ravel()), weights.shape)
    return np.asarray((np.array(cell[::-1]) + 0.5) * THUMBNAIL_STEP)


def _kept_inside(matrix: Floats, crop: int, photo: Size) -> Floats:
    """Slides a crop into its photo, so that what lies at a photo's edge is seen at an input's edge, as in use."""
    box = bounds(project(np.linalg.inv(matrix), corners(0, 0, crop, crop)))
    return matrix @ shifting(*np.minimum(box[:2], 0) + np.maximum(box[2:] - photo, 0))


def _background_weights(image: Image, labels: tuple[Label, ...]) -> Floats:
    """Favours colourful places with no label, such as a glove, which a network would take for brick."""
    thumbnail = resize(image, scaled(image.shape[1::-1], 1 / THUMBNAIL_STEP))
    weights = np.ptp(thumbnail, axis=2).astype(np.float64) ** 2 + 50
    for label in labels:
        x0, y0, x1, y1 = (int(max(side, 0)) // THUMBNAIL_STEP for side in label.box)
        weights[y0 : y1 + 1, x0 : x1 + 1] = 1
    return np.asarray(weights / weights.sum())
