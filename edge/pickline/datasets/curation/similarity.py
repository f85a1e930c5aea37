"""Looks at a dataset's files for the links between its photos."""

import hashlib
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pickline.arrays import Floats, Image
from pickline.datasets.curation.inventory import Inventory, Progress, quietly
from pickline.datasets.curation.links import (
    ALIKE,
    WITHIN_M,
    PhotoLink,
    firm_links,
    frame_links,
    series_in,
    similarity_links,
    thumbnail,
)
from pickline.datasets.formats.spelling import key, original
from pickline.datasets.labels import Photo
from pickline.datasets.split import subject_of
from pickline.photos import read_photo
from pickline.survey.tags import position_of

IDENTICAL = "identical files"
LEAST_SIDE = 224

Embed = Callable[[Iterable[Image]], Floats]


def find_links(
    inventory: Inventory,
    embed: Embed | None,
    alike: float = ALIKE,
    within_m: float = WITHIN_M,
    progress: Progress = quietly,
) -> list[PhotoLink]:
    """With no `embed`, only those that files, names and `clusterID` give."""
    photos = [item.photo for item in inventory.items]
    digests = (hashlib.sha256(photo.path.read_bytes()).digest() for photo in progress(photos, "Comparing files"))
    links = [
        *firm_links(digests, IDENTICAL),
        *firm_links((subject_of(p) if ".rf." in p.path.name else None for p in photos), "copies made by Roboflow"),
        *firm_links((photo.cluster for photo in photos), "same clusterID"),
    ]
    if embed is None or len(photos) < 2:
        return links
    embeddings, thumbnails = describe(map(_small, progress(photos, "Comparing pictures")), embed)
    positions = np.array([position_of(photo.path) or (np.nan, np.nan) for photo in photos])
    links += similarity_links(embeddings, thumbnails, positions, alike, within_m)
    return links + [link for series in _series(inventory) for link in frame_links(embeddings, series)]


def describe(images: Iterable[Image], embed: Embed) -> tuple[Floats, Floats]:
    """Embeddings and thumbnails, from one reading of each picture."""
    thumbnails = []

    def passing() -> Iterator[Image]:
        for image in images:
            thumbnails.append(thumbnail(image))
            yield image

    return embed(passing()), np.array(thumbnails)


def _small(photo: Photo) -> Image:
    return read_photo(photo.path, next((n for n in (8, 4, 2) if min(photo.size) >= n * LEAST_SIDE), 1))


def _series(inventory: Inventory) -> list[tuple[int, ...]]:
    """A video's frames may be scattered over the splits, or each split may number its own from 1."""
    names = [
        key("/".join([*inventory.source.folders_of(item.photo.path), original(item.photo.path)]))
        for item in inventory.items
    ]
    by_split = [f"{item.split}/{name}" for item, name in zip(inventory.items, names, strict=True)]
    return sorted({*series_in(names), *series_in(by_split)})
