"""Pieces to teach from photos: those that labels mark, or those that the detector finds."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from pickline.arrays import Box, Image
from pickline.datasets.close_ups import close_up_of
from pickline.datasets.labels import Dataset, Photo
from pickline.geometry import cut_close_up
from pickline.photos import read_photo
from pickline.vision.card import PIECE
from pickline.vision.examples import CLOSE_UP_SIZE, TaughtPiece
from pickline.vision.predictor import Predictor

EDGE_SHARE = 0.005
"""Of a photo's long side. A box that ends this near the edge shows only a part of its piece."""


def labelled_pieces(
    dataset: Dataset,
    per_material: int | None = None,
    seed: int = 0,
    progress: Callable[[list[Photo]], Iterable[Photo]] = iter,
) -> Iterator[TaughtPiece]:
    """Every label that names a material, or a random draw of so many for each material."""
    for photo in progress(_drawn(dataset, per_material, seed)):
        image = read_photo(photo.path)
        for label in photo.labels:
            yield TaughtPiece.of(label.material, [close_up_of(photo, label, image, CLOSE_UP_SIZE)])


def detected_pieces(material: str, photos: Iterable[Path], detector: Predictor) -> Iterator[TaughtPiece]:
    """The photos are unrelated, so each finding is a piece of its own."""
    for path in photos:
        image = read_photo(path)
        boxes = detector.detect_photo(image).boxes.tolist()
        # What the edge cuts is often a rail or a hand. A piece that fills the photo is cut too, but is all there is.
        for box in [box for box in boxes if _is_whole(box, image)] or boxes[:1]:
            yield TaughtPiece.of(material, [cut_close_up(image, box, CLOSE_UP_SIZE)])


def _drawn(dataset: Dataset, per_material: int | None, seed: int) -> list[Photo]:
    """The photos that have a chosen label, with only those labels."""
    labels = [label for photo in dataset.photos for label in photo.labels if label.material.casefold() != PIECE]
    random.Random(seed).shuffle(labels)
    chosen, counts = set(), Counter[str]()
    for label in labels:
        counts[label.material] += 1
        if per_material is None or counts[label.material] <= per_material:
            chosen.add(label)
    photos = (replace(each, labels=tuple(filter(chosen.__contains__, each.labels))) for each in dataset.photos)
    return [photo for photo in photos if photo.labels]


def _is_whole(box: Box, image: Image) -> bool:
    height, width = image.shape[:2]
    x0, y0, x1, y1 = box
    return bool(min(x0, y0, width - x1, height - y1) > EDGE_SHARE * max(width, height))
