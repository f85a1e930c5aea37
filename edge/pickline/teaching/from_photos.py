"""Pieces to teach from photos: those that have labels, or those that the detector finds."""

import logging
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Box, Image
from pickline.datasets.close_ups import close_up_of
from pickline.datasets.labels import Dataset, Photo
from pickline.geometry import cut_close_up, ious, resize
from pickline.photos import read_photo
from pickline.vision.card import PIECE
from pickline.vision.examples import CLOSE_UP_SIZE, TaughtPiece
from pickline.vision.predictor import Predictor

log = logging.getLogger(__name__)

EDGE_SHARE = 0.005
"""Of a photo's long side. A box that ends this near the edge shows only a part of its piece."""
CRUMB_SHARE = 0.2
"""Of the length of a photo's longest piece. What is shorter is a crumb, which may be of any material."""
SAME_PLACE_IOU = 0.8
SAME_PICTURE_CORRELATION = 0.95
THUMBNAIL_SIZE = (32, 32)


@dataclass(frozen=True, slots=True)
class _Finding:
    """A box in a photo, with a small picture of what is in it."""

    box: Box
    thumbnail: Image

    def still_lies_in(self, image: Image, box: Box) -> bool:
        """Whether the other photo's box shows the same piece, unmoved."""
        if ious(np.array([box]), np.array([self.box])).item() < SAME_PLACE_IOU:
            return False
        correlation = cv2.matchTemplate(_thumbnail(image, self.box), self.thumbnail, cv2.TM_CCOEFF_NORMED)
        return bool(correlation.item() >= SAME_PICTURE_CORRELATION)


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


def detected_pieces(
    material: str, photos: Iterable[Path], detector: Predictor, window_px: Sequence[Sequence[float]] | None = None
) -> Iterator[TaughtPiece]:
    """Each finding is a piece, unless the photo before showed it lying in the same place.

    `window_px` are the corners of a line's window. A finding outside it is left out, if the photo can hold the window.
    """
    earlier: list[_Finding] = []
    outside_count = 0
    for path in photos:
        image = read_photo(path)
        boxes = detector.detect_photo(image).boxes.tolist()
        inside = [box for box in boxes if _is_in_window(box, image, window_px)]
        outside_count += len(boxes) - len(inside)
        # What the edge cuts is often a rail or a hand. A piece that fills the photo is cut too, but is all there is.
        chosen = _without_crumbs([box for box in inside if _is_whole(box, image)] or inside[:1])
        for box in chosen:
            if not any(finding.still_lies_in(image, box) for finding in earlier):
                yield TaughtPiece.of(material, [cut_close_up(image, box, CLOSE_UP_SIZE)])
        earlier = [_Finding(box, _thumbnail(image, box)) for box in chosen]
    if outside_count:
        log.warning(
            "%d findings lie outside the line's window, and are left out. If the photos are from another camera, "
            "teach them without --line, and add them with `pickline examples copy`.",
            outside_count,
        )


def _drawn(dataset: Dataset, per_material: int | None, seed: int) -> list[Photo]:
    """The photos that have a chosen label, with only those labels."""
    labels = [label for photo in dataset.photos for label in photo.labels if label.material.casefold() != PIECE]
    random.Random(seed).shuffle(labels)
    chosen = set()
    counts = Counter[str]()
    for label in labels:
        counts[label.material] += 1
        if per_material is None or counts[label.material] <= per_material:
            chosen.add(label)
    photos = []
    for photo in dataset.photos:
        kept = tuple(label for label in photo.labels if label in chosen)
        if kept:
            photos.append(replace(photo, labels=kept))
    return photos


def _without_crumbs(boxes: list[Box]) -> list[Box]:
    lengths = [max(x1 - x0, y1 - y0) for x0, y0, x1, y1 in boxes]
    return [box for box, length in zip(boxes, lengths, strict=True) if length >= CRUMB_SHARE * max(lengths)]


def _thumbnail(image: Image, box: Box) -> Image:
    return resize(cut_close_up(image, box, CLOSE_UP_SIZE), THUMBNAIL_SIZE)


def _is_in_window(box: Box, image: Image, window_px: Sequence[Sequence[float]] | None) -> bool:
    if window_px is None:
        return True
    corners = np.array(window_px, np.float32)
    height, width = image.shape[:2]
    if (corners > (width, height)).any():
        return True
    x0, y0, x1, y1 = box
    return cv2.pointPolygonTest(corners, ((x0 + x1) / 2, (y0 + y1) / 2), measureDist=False) >= 0


def _is_whole(box: Box, image: Image) -> bool:
    height, width = image.shape[:2]
    x0, y0, x1, y1 = box
    return bool(min(x0, y0, width - x1, height - y1) > EDGE_SHARE * max(width, height))
