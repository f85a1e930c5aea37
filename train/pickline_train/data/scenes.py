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
from pickline.vision.instances import MASK_STRIDE
from pickline_train.data.augment import vary_light
from pickline_train.training.plan import SCENES_PER_PHOTO, Plan

MEMORY_BYTES = 2**32
PHOTOS_FOR_CUTOUTS = 600
TYPICAL_PIECE_PX = 60
"""Fewer pieces are laid on a scene where they are longer than this."""
THUMBNAIL_STEP = 16


@dataclass(frozen=True, slots=True, eq=False)
class _Loaded:
    image: Image
    labels: tuple[Label, ...]
    scale: float
    """From this image to what the model sees."""
    decoys: Floats
    """For each cell of a thumbnail, the chance that a crop with no piece at its centre is taken there."""


class Scenes(torch.utils.data.Dataset[Scene]):
    """An endless variety of square scenes, as a torch dataset that Ultralytics' loader can draw from."""

    def __init__(self, dataset: Dataset, plan: Plan, workers: int = 0) -> None:
        self._dataset, self._plan, self._crop = dataset, plan, plan.crop
        in_memory = MEMORY_BYTES // max(3 * math.prod(scaled(each.size, self._kept(each))) for each in dataset.photos)
        self._pool: deque[_Loaded] = deque(maxlen=max(in_memory // max(workers, 1), 2))
        self._fits = len(dataset.photos) <= in_memory // max(workers, 1)
        self._load = functools.cache(self._read) if self._fits else self._read
        lengths = [length * self._scale(photo) for photo in dataset.photos for length in lengths_in(photo)]
        self._room = min(1, TYPICAL_PIECE_PX / float(np.median(lengths))) if plan.zoom else 1
        self._cutouts: dict[str, list[tuple[Cutout, float]]] = {}
        for photo in _rarest(dataset, min(PHOTOS_FOR_CUTOUTS, 2 * in_memory)):
            loaded = self._load(photo)
            for cutout in cut_out(loaded.image, loaded.labels):
                self._cutouts.setdefault(cutout.material, []).append((cutout, loaded.scale))
        self.mosaic = True
        """Ultralytics clears this for the last epochs, in which scenes stay close to the photos."""

    def __len__(self) -> int:
        return self._plan.scenes * len(self._dataset.photos)

    def __getitem__(self, index: int) -> Scene:
        # torch's generator is seeded for each run, worker and GPU, so scenes differ between them.
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        zoom = 2 ** (rng.uniform(-1, 1) if rng.random() < 0.25 else rng.normal(0, 0.15))
        if self._cutouts and rng.random() < (0.15 if self.mosaic else 0.05):
            colour = BELT_COLOURS[rng.integers(len(BELT_COLOURS))]
            scene, added = Scene(draw_belt(rng, (self._crop,) * 2, colour, rng.uniform(0, 2))), 30
        else:
            photo = self._dataset.photos[index % len(self._dataset.photos)]
            scene, added = self._crop_of(rng, self._photo_for(rng, photo), zoom), 26 if self.mosaic else 8
        self._add_pieces(
            rng, scene, round(rng.uniform(0, added) * (self._room * self._crop / 256 / max(zoom, 1)) ** 2), zoom
        )
        if self._plan.any_light:
            scene.image = cv2.convertScaleAbs(scene.image, alpha=2 ** rng.uniform(-1.3, 0.4))
        scene.image = vary_light(rng, scene.image)
        return scene

    def collate_fn(self, scenes: list[Scene]) -> dict[str, Any]:
        """A batch as the loss reads it: RGB, and maps of classes or boxes."""
        images = np.stack([cv2.cvtColor(scene.image, cv2.COLOR_BGR2RGB) for scene in scenes])
        targets = self._classes(scenes) if self._plan.architecture.task == "segment" else self._boxes(scenes)
        if self._plan.architecture.task == "instances":
            # FE-YOLO's loss takes time by the pixel, and its masks are no finer than this.
            size = (self._crop // (MASK_STRIDE if self._plan.architecture.base == "yolov8n" else 1),) * 2
            owners = [cv2.resize(scene.numbered(), size, interpolation=cv2.INTER_NEAREST_EXACT) for scene in scenes]
            targets["masks"] = torch.from_numpy(np.stack(owners))
        return {"img": torch.from_numpy(images).permute(0, 3, 1, 2), **targets}

    def _classes(self, scenes: list[Scene]) -> dict[str, torch.Tensor]:
        classes = torch.from_numpy(np.stack([scene.classes(self._dataset.materials) for scene in scenes]))
        if self._plan.loss == "focal":
            return {"classes": classes}
        # ENet's weights: from 1.4 for a class that fills the batch to 50 for one that is hardly there.
        shares = classes.flatten().bincount(minlength=len(self._dataset.materials) + 1) / classes.numel()
        return {"classes": classes, "weights": 1 / torch.log(1.02 + shares)}

    def _boxes(self, scenes: list[Scene]) -> dict[str, torch.Tensor]:
        """As centre and size, in shares of the crop."""
        rows = torch.tensor(
            [
                (number, self._dataset.materials.index(label.material), *label.box)
                for number, scene in enumerate(scenes)
                for label in scene.labels()
            ],
            dtype=torch.float32,
        ).reshape(-1, 6)
        starts, ends = rows[:, 2:4] / self._crop, rows[:, 4:] / self._crop
        return {
            "batch_idx": rows[:, 0],
            "cls": rows[:, 1:2],
            "bboxes": torch.hstack([(starts + ends) / 2, ends - starts]),
        }

    def _photo_for(self, rng: Generator, photo: Photo) -> _Loaded:
        """Where the photos do not fit in memory, each one that is read serves several scenes."""
        if self._fits:
            return self._load(photo)
        if not self._pool or rng.random() < 1 / SCENES_PER_PHOTO:
            self._pool.append(self._read(photo))
        return self._pool[rng.integers(len(self._pool))]

    def _crop_of(self, rng: Generator, loaded: _Loaded, zoom: float) -> Scene:
        if loaded.labels and rng.random() < 0.75:
            box = loaded.labels[rng.integers(len(loaded.labels))].box
            centre = np.reshape(box, (2, 2)).mean(axis=0)
        else:
            cell = np.unravel_index(rng.choice(loaded.decoys.size, p=loaded.decoys.ravel()), loaded.decoys.shape)
            centre = (np.array(cell[::-1]) + 0.5) * THUMBNAIL_STEP
        # A box with no outline would swell if it were turned by anything but right angles.
        turn_freely = all(label.polygons for label in loaded.labels) and rng.random() < 0.5
        angle = rng.uniform(0, math.tau) if turn_freely else rng.integers(4) * math.pi / 2
        scale = zoom * loaded.scale
        stretch = scaling(scale, scale * rng.choice([-1, 1]) * math.exp(rng.normal(0, 0.06)))
        matrix = shifting(*rng.uniform(0.2, 0.8, 2) * self._crop) @ turning(angle) @ stretch @ shifting(*-centre)
        if rng.random() < 0.85:
            matrix = _kept_inside(matrix, self._crop, loaded.image.shape[1::-1])
        scene = Scene(warp(loaded.image, matrix, (self._crop,) * 2, PADDING))
        for label in loaded.labels:
            scene.note(label, matrix)
        return scene

    def _add_pieces(self, rng: Generator, scene: Scene, count: int, zoom: float) -> None:
        """Each material is drawn equally often, however rare it is in the photos."""
        heaps = list(self._cutouts.values())
        piled = rng.choice([0, 0.2, 0.7])
        for _ in range(count if heaps else 0):
            heap = heaps[rng.integers(len(heaps))]
            cutout, scale = heap[rng.integers(len(heap))]
            gain = 2 ** rng.uniform(-0.7, 0.9) if self._plan.any_light and rng.random() < 0.6 else 1
            scene.drop(rng, cutout, scale * zoom * math.exp(rng.normal(0, 0.15)), rng.random() < piled, gain)

    def _scale(self, photo: Photo) -> float:
        return self._plan.zoom or self._plan.photo_side / max(photo.size)

    def _kept(self, photo: Photo) -> float:
        """No scene comes closer than twice the model's scale."""
        return min(1, 2 * self._scale(photo))

    def _read(self, photo: Photo) -> _Loaded:
        image, factor = read_photo(photo.path), self._kept(photo)
        if factor < 1:
            image = resize(image, scaled(photo.size, factor))
        labels = tuple(label.scaled(factor) for label in photo.labels)
        return _Loaded(image, labels, self._scale(photo) / factor, _decoys(image, labels))


def _rarest(dataset: Dataset, count: int) -> list[Photo]:
    """Photos for each material in turn, so that a rare one has its share."""
    if len(dataset.photos) <= count:
        return list(dataset.photos)
    showing = ([p for p in dataset.photos if any(x.material == name for x in p.labels)] for name in dataset.materials)
    return list(dict.fromkeys(photo for turn in zip_longest(*showing) for photo in turn if photo))[:count]


def lengths_in(photo: Photo) -> list[float]:
    return [max(x1 - x0, y1 - y0) for x0, y0, x1, y1 in (label.box for label in photo.labels)]


def _kept_inside(matrix: Floats, crop: int, photo: Size) -> Floats:
    """Slides a crop into its photo, so that what lies at a photo's edge is seen at an input's edge, as in use."""
    box = bounds(project(np.linalg.inv(matrix), corners(0, 0, crop, crop)))
    return matrix @ shifting(*np.minimum(box[:2], 0) + np.maximum(box[2:] - photo, 0))


def _decoys(image: Image, labels: tuple[Label, ...]) -> Floats:
    """Favours colourful places with no label, such as a glove, which a network would take for brick."""
    thumbnail = resize(image, scaled(image.shape[1::-1], 1 / THUMBNAIL_STEP))
    weights = np.ptp(thumbnail, axis=2).astype(np.float64) ** 2 + 50
    for label in labels:
        x0, y0, x1, y1 = (int(max(side, 0)) // THUMBNAIL_STEP for side in label.box)
        weights[y0 : y1 + 1, x0 : x1 + 1] = 1
    return np.asarray(weights / weights.sum())
