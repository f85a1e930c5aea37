"""Finds the label file that belongs to each photo by its name."""

from collections.abc import Collection
from pathlib import Path

from pickline.datasets.formats.spelling import LABEL_FOLDERS, PHOTO_FOLDERS, SPLITS, key
from pickline.photos import is_photo

TEXT_SUFFIXES = (".xml", ".json", ".txt")
_SUFFIXES = (*TEXT_SUFFIXES, ".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg")
"""Where a photo has several label files, the earlier suffix wins."""
_NO_LABELS = ("classes", "clusters", "readme", "notes", "license", "labels", *SPLITS, "val")


def find_sidecars(photos: list[Path], without: Collection[Path]) -> tuple[dict[Path, Path], list[Path]]:
    """The label file of each photo that has one, and the files of the same kinds that have no photo."""
    by_folder = {folder: _label_files(folder, without) for folder in {photo.parent for photo in photos}}
    sidecars = {
        photo: by_folder[photo.parent][key(photo.stem)]
        for photo in photos
        if key(photo.stem) in by_folder[photo.parent]
    }
    kinds = {file.suffix.lower() for file in sidecars.values()}
    spare = {file for files in by_folder.values() for file in files.values()} - set(sidecars.values())
    strays = (file for file in spare if file.suffix.lower() in kinds and not file.stem.lower().startswith(_NO_LABELS))
    return sidecars, sorted(strays)


def _label_files(folder: Path, without: Collection[Path]) -> dict[str, Path]:
    """Those for the photos of one folder, by the name that their photo would have."""
    files = [
        file
        for place in _label_folders(folder)
        for file in place.iterdir()
        if not (file.name.startswith(".") or file in without or (place == folder and is_photo(file)))
    ]
    return {_photo_stem(file): file for suffix in _SUFFIXES[::-1] for file in files if file.suffix.lower() == suffix}


def _photo_stem(file: Path) -> str:
    return key(file.stem).removesuffix("_mask" if is_photo(file) else "")


def _label_folders(folder: Path) -> list[Path]:
    """The folder itself, its own folders of labels, and those in whose path `labels` stands for `images`."""
    places = [folder, *(inner for inner in folder.glob("*") if inner.name.lower() in LABEL_FOLDERS)]
    for holder in (folder, *folder.parents[:2]):
        if holder.name.lower() in PHOTO_FOLDERS:
            siblings = [sibling for sibling in holder.parent.glob("*") if sibling.name.lower() in LABEL_FOLDERS]
            places += [sibling / folder.relative_to(holder) for sibling in siblings]
    return [place for place in places if place.is_dir()]
