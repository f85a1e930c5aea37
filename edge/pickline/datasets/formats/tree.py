"""The files under a dataset's folder, and the split that each photo's folders name."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pickline.datasets.formats.spelling import LABEL_FOLDERS, PHOTO_FOLDERS, split_of
from pickline.photos import is_photo

_NEVER_PHOTOS = ("annotations", "segmentationclass", "segmentationobject")
_HIDDEN = (".", "__MACOSX", "@eaDir")


@dataclass(frozen=True, slots=True)
class Place:
    """Where a folder of photos lies."""

    split: str | None
    folders: tuple[str, ...]
    """Those on the way from the dataset's own, less the one that names the split."""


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
    cuts = {
        folder: next((depth for depth, name in enumerate(way) if split_of(name)), None) for folder, way in ways.items()
    }
    if not labelled:  # beside train/brick, extra/test is a class too
        outermost = min((cut for cut in cuts.values() if cut is not None), default=None)
        cuts = {folder: cut if cut == outermost else None for folder, cut in cuts.items()}
    named = {(ways[folder], cut) for folder, cut in cuts.items() if cut is not None}
    lone = len({split_of(way[cut]) for way, cut in named}) == 1 and all(cut == len(way) - 1 for way, cut in named)
    among_classes = lone and not labelled and sum(cut is None for cut in cuts.values()) >= 2
    return {
        folder: Place(None, way)
        if (cut := cuts[folder]) is None or among_classes
        else Place(split_of(way[cut]), way[:cut] + way[cut + 1 :])
        for folder, way in ways.items()
    }
