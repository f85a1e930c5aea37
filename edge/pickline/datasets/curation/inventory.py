"""Everything in a dataset: all its splits, and the photos that are in none."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pickline.datasets.formats.layout import LabelSource
from pickline.datasets.formats.read import (
    Entry,
    cut_to_picture,
    listed_clusters,
    noting,
    read_entries,
    refuse,
    with_one_spelling,
)
from pickline.datasets.labels import Photo
from pickline.errors import PicklineError
from pickline.photos import photo_size

log = logging.getLogger(__name__)

MOST_PHOTOS = 100_000
_UNREAD = (".heic", ".heif", ".avif", ".gif", ".dng", ".cr2", ".nef", ".arw", ".mp4", ".mov", ".avi", ".mkv")

Progress = Callable[[Sequence[Any], str], Iterable[Any]]


def quietly(items: Sequence[Any], description: str) -> Iterable[Any]:
    return items


@dataclass(frozen=True, slots=True)
class Item(Entry):
    split: str | None


@dataclass(frozen=True, slots=True)
class Inventory:
    source: LabelSource
    items: list[Item]
    """A photo that two splits list is here twice."""
    cocos: list[Path]
    faults: list[str]

    def name_of(self, item: Item) -> str:
        path = item.photo.path
        return (path.relative_to(self.source.root) if path.is_relative_to(self.source.root) else path).as_posix()

    def sound(self) -> "Inventory":
        """As training reads it: with boxes cut to their pictures, and refused if anything is faulty."""
        faults = list(self.faults)
        items = [replace(item, photo=cut_to_picture(item, faults)) for item in self.items]
        refuse(faults)
        return replace(self, items=items)


def take_inventory(source: LabelSource, progress: Progress = quietly) -> Inventory:
    items, faults, cocos = list[Item](), list[str](), list[Path]()
    if len(source.photos) > MOST_PHOTOS:
        raise PicklineError(
            f"{source.root} holds {len(source.photos):,} photos, over {MOST_PHOTOS:,}. Give a part of it."
        )
    if unread := Counter(suffix for file in source.files if (suffix := file.suffix.lower()) in _UNREAD):
        log.warning("Files that pickline does not read: %s", ", ".join(f"{n} {kind}" for kind, n in unread.items()))
    for split in (*source.splits, None):
        layout = (
            source.layout(split) if split else source.rest({*source.split_of, *(x.photo.path for x in items)}, cocos)
        )
        entries = read_entries(source, layout, faults, lambda photos: progress(photos, "Reading"))
        items += [Item(entry.photo, entry.file, split) for entry in entries]
        cocos += layout.cocos
    if not source.coco:
        items += _unlabelled(source, {item.photo.path for item in items}, faults)
    if not items:
        refuse(faults)
        raise PicklineError(f"{source.coco} lists no photos. Give the dataset's folder, or another COCO file.")
    if source.classes and source.listed_classes is None:
        names = sorted(set(source.classes.values()))
        log.warning("Folders taken for classes: %s. If they are none, add an empty classes.txt.", ", ".join(names[:20]))
    photos = with_one_spelling([item.photo for item in items]).photos
    items = [replace(item, photo=photo) for item, photo in zip(items, photos, strict=True)]
    return Inventory(source, items, list(dict.fromkeys(cocos)), list(dict.fromkeys(faults)))


def _unlabelled(source: LabelSource, read: set[Path], faults: list[str]) -> list[Item]:
    items, clusters = [], listed_clusters(source, faults)
    for path in dict.fromkeys([*source.photos, *source.split_of]):
        if path not in read:
            with noting(faults, path):
                items.append(
                    Item(Photo(path, photo_size(path), (), clusters.get(path)), None, source.split_of.get(path))
                )
    return items
