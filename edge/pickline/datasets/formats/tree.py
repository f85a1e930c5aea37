"""The files under a dataset's folder, and the split that each photo's folders name."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pickline.datasets.formats.spelling import LABEL_FOLDERS, PHOTO_FOLDERS, split_of
from pickline.photos import is_photo

_NEVER_PHOTOS = ("annotations", "segmentationclass", "segmentationobject")
_HIDDEN = (".", "__MACOSX", "@eaDir")

Way = tuple[str, ...]
"""The names of the folders on the way from the dataset's own."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where a folder of photos lies."""

    split: str | None
    folders: Way
    """Less the one that names the split."""


def files_under(folder: Path) -> Iterator[Path]:
    """Follows links, and leaves out what is hidden."""
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN) and not _leads_back(here / name)]
        yield from (here / name for name in files if name[0] != ".")


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and any(above.resolve().is_relative_to(folder.resolve()) for above in folder.parents)


def photos_among(files: list[Path], root: Path) -> list[Path]:
    """Leaves out mask images. With no photos beside it, a folder called `masks` or `labels` is a class."""
    pictures = sorted(filter(is_photo, files))
    folders = {picture.parent for picture in pictures}
    ways = {folder: [way for way in (folder, *folder.parents) if root in way.parents] for folder in folders}
    labelled = folders | {way.parent for each in ways.values() for way in each if way.name.lower() in PHOTO_FOLDERS}
    masks = {
        folder
        for folder in folders
        for way in ways[folder]
        if way.name.lower() in _NEVER_PHOTOS or (way.name.lower() in LABEL_FOLDERS and way.parent in labelled)
    }
    return [picture for picture in pictures if picture.parent not in masks]


def places_of(photos: list[Path], root: Path, labelled: bool) -> dict[Path, Place]:
    """By folder. The outermost split counts, so that train/test holds a class called test."""
    ways = {folder: folder.relative_to(root).parts for folder in {photo.parent for photo in photos}}
    depths = _depths_of_splits(set(ways.values()))
    if not labelled:
        depths = _among_class_folders(depths, len(ways))
    places = {}
    for folder, way in ways.items():
        depth = depths.get(way)
        if depth is None:
            places[folder] = Place(None, way)
        else:
            places[folder] = Place(split_of(way[depth]), way[:depth] + way[depth + 1 :])
    return places


def _depths_of_splits(ways: set[Way]) -> dict[Way, int]:
    """Which of its folders is the first to name a split, for each way that has one."""
    depths = {way: [depth for depth, name in enumerate(way) if split_of(name)] for way in ways}
    return {way: found[0] for way, found in depths.items() if found}


def _among_class_folders(depths: dict[Way, int], folders: int) -> dict[Way, int]:
    """Beside train/brick, extra/test is a class. So is a lone folder `test` beside `brick` and `wood`."""
    outermost = min(depths.values(), default=0)
    depths = {way: depth for way, depth in depths.items() if depth == outermost}
    splits = {split_of(way[outermost]) for way in depths}
    lone = len(splits) == 1 and all(len(way) == outermost + 1 for way in depths)
    return {} if lone and folders - len(depths) >= 2 else depths
