"""Test piles, composed from a dataset's outlines. The seed and the settings are fixed, so that figures compare."""

from pathlib import Path

import cv2
import numpy as np

from pickline.datasets.labels import Dataset, Photo
from pickline.datasets.synthetic.cutouts import cut_out
from pickline.datasets.synthetic.scenes import Scene
from pickline.datasets.synthetic.surfaces import BELT_COLOURS, draw_belt
from pickline.photos import read_photo

SEED = 2027
PHOTOS = 40
HEAPS = 3
PIECES_A_HEAP = 8


def compose_piles(dataset: Dataset, folder: Path) -> Dataset:
    """Heaps of pieces on black rubber, at the size and scale of the dataset's own photos."""
    rng = np.random.default_rng(SEED)
    cutouts = [cutout for photo in dataset.photos for cutout in cut_out(read_photo(photo.path), photo.labels)]
    photos = []
    for number in range(PHOTOS):
        scene = Scene(draw_belt(rng, dataset.photos[0].size, BELT_COLOURS[0]))
        for count in range(HEAPS * PIECES_A_HEAP):
            scene.drop(rng, cutouts[rng.integers(len(cutouts))], 1, piled=count >= HEAPS)
        cv2.imwrite(str(folder / f"{number}.png"), scene.image)
        photos.append(Photo(folder / f"{number}.png", scene.size, scene.labels()))
    return Dataset(tuple(photos), dataset.materials)
