"""Everything in a dataset: all its splits, and the photos that are in none."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
    warn_of,
    with_one_spelling,
)
from pickline.datasets.labels import Photo
from pickline.errors import PicklineError
from pickline.photos import photo_size

log = logging.getLogger(__name__)

MOST_PHOTOS = 100_000
_UNREAD = (".heic", ".heif", ".avif", ".gif", ".dng", ".cr2", ".nef", ".arw", ".mp4", ".mov", ".avi", ".mkv")
_LIKE_LABELS = re.compile(r".*(annotation|label|coco|via_).*\.(json|xml|csv)", re.IGNORECASE)

Progress = Callable[[Sequence[Any], str], Iterable[Any]]


def quietly(items: Sequence[Any], description: str) -> Iterable[Any]:
    return items


@dataclass(frozen=True, slots=True)
class Item(Entry):
    """A photo of a dataset, with its labels and its split."""

    split: str | None


@dataclass(frozen=True)
class Inventory:
    """All the photos of a dataset, and what is wrong with its files."""

    source: LabelSource
    items: list[Item]
    """A photo that two splits list is here twice."""
    annotation_files: list[Path]
    faults: list[str]

    @cached_property
    def in_class_folders(self) -> bool:
        """Whether the photos' only labels are the names of their folders."""
        return bool(self.source.classes) and all(item.photo.named_whole for item in self.items if item.file)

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
    if len(source.photos) > MOST_PHOTOS:
        raise PicklineError(
            f"{source.root} holds {len(source.photos):,} photos, over {MOST_PHOTOS:,}. Give a part of it."
        )
    faults: list[str] = []
    items, annotation_files = _labelled(source, faults, progress)
    if not source.given_file:
        items += _unlabelled(source, {item.photo.path for item in items}, faults)
    if not items:
        refuse(faults)
        raise PicklineError(f"{source.root} holds no photo that can be read. Give the dataset's folder.")
    _warn_of_doubts(source, {*annotation_files, *(item.file for item in items)})
    photos = with_one_spelling([item.photo for item in items]).photos
    items = [replace(item, photo=photo) for item, photo in zip(items, photos, strict=True)]
    return Inventory(source, items, list(dict.fromkeys(annotation_files)), list(dict.fromkeys(faults)))


def _labelled(source: LabelSource, faults: list[str], progress: Progress) -> tuple[list[Item], list[Path]]:
    """With the annotation files that were read."""
    items: list[Item] = []
    annotation_files: list[Path] = []
    for split in (*source.splits, None):
        if split:
            layout = source.layout(split)
        else:
            layout = source.rest({*source.split_of, *(item.photo.path for item in items)}, annotation_files)
        entries = read_entries(source, layout, faults, lambda photos: progress(photos, "Reading"))
        items += [Item(entry.photo, entry.file, split) for entry in entries]
        annotation_files += layout.annotation_files
    return items, annotation_files


def _unlabelled(source: LabelSource, read: set[Path], faults: list[str]) -> list[Item]:
    clusters = listed_clusters(source, faults)
    items = []
    for path in dict.fromkeys([*source.photos, *source.split_of]):
        if path not in read:
            with noting(faults, path):
                photo = Photo(path, photo_size(path), (), clusters.get(path))
                items.append(Item(photo, None, source.split_of.get(path)))
    return items


def _warn_of_doubts(source: LabelSource, read: set[Path | None]) -> None:
    unread = Counter(file.suffix.lower() for file in source.files if file.suffix.lower() in _UNREAD)
    if unread:
        log.warning("Files that pickline does not read: %s", ", ".join(f"{n} {kind}" for kind, n in unread.items()))
    if not source.given_file:
        like_labels = [file for file in source.files if file not in read and _LIKE_LABELS.fullmatch(file.name)]
        warn_of(like_labels, "files may hold labels, and are not read. If they do, export those as COCO")
    if source.classes and source.listed_classes is None:
        names = sorted(set(source.classes.values()))
        log.warning("Folders taken for classes: %s. If they are none, add an empty classes.txt.", ", ".join(names[:20]))
