"""Finds the photos and the label files of one split, in the folder layouts that tools write."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pickline.errors import PicklineError
from pickline.photos import is_photo

SPLITS = {
    "train": ("train", "training", "trainval"),
    "valid": ("valid", "val", "validation"),
    "test": ("test", "testing"),
}
_PHOTO_FOLDERS, _LABEL_FOLDERS = ("images", "jpegimages"), ("labels", "annotations", "masks")
_SIDECARS = (".xml", ".json", ".txt", ".png")


@dataclass(frozen=True, slots=True)
class Layout:
    photos: list[Path]
    coco: Path | None
    sidecars: dict[Path, Path]
    """The label file of each photo that has one."""
    strays: list[Path]
    """Files that may be labels, and whose photo is not there."""
    names: dict[int, str]
    """The names of the classes that YOLO labels and mask images give by number."""


def find_layout(path: Path, split: str) -> Layout:
    """A folder with no splits in it is taken whole."""
    if not path.exists():
        raise PicklineError(f"{path}: no such folder. Give a dataset in COCO, YOLO, VOC or LabelMe format.")
    path = path.absolute()
    if path.suffix.lower() == ".json":
        root = path.parent.parent if path.parent.name.lower() == "annotations" else path.parent
        return Layout(_photos_under(root), path, {}, [], {})
    root, spec = (path.parent, _yaml(path)) if path.is_file() else (path, _spec_in(path))
    listed = _listed_by_spec(root, spec, split) or _listed_by_voc(root, split)
    photos = listed or _photos_of_split(root, split)
    coco = _coco_for(root, photos, split)
    sidecars, strays = ({}, []) if coco else _sidecars(photos)
    return Layout(photos, coco, sidecars, [] if listed else strays, _class_names(root, spec, sidecars))


def _split_of(name: str) -> str | None:
    words = set(re.findall("[a-z]+", name.lower()))
    return next((split for split, spellings in SPLITS.items() if words & set(spellings)), None)


def _photos_under(folder: Path) -> list[Path]:
    """Leaves out hidden folders, and the mask images in folders of labels."""
    return [
        photo
        for photo in sorted(filter(is_photo, folder.rglob("*")))
        if not any(part[0] == "." or part.lower() in _LABEL_FOLDERS for part in photo.relative_to(folder).parts[:-1])
    ]


def _photos_of_split(root: Path, split: str) -> list[Path]:
    by_split: dict[str | None, list[Path]] = {}
    for photo in _photos_under(root):
        by_split.setdefault(_split_of(str(photo.parent.relative_to(root))), []).append(photo)
    if not by_split:
        raise PicklineError(f"{root} holds no photos. Give the folder with the pictures and their labels.")
    if split not in by_split and (others := sorted(filter(None, by_split))):
        raise PicklineError(f"{root} has no {split} split, only {', '.join(others)}. Give one of those folders.")
    return by_split.get(split) or by_split[None]


def _listed_by_spec(root: Path, spec: dict[str, Any], split: str) -> list[Path]:
    """Paths in a data.yaml are often those of another machine, so they count only where they exist."""
    entry: str | list[str] = next((spec[key] for key in SPLITS[split] if spec.get(key)), [])
    base = root / str(spec.get("path") or "")
    photos = []
    for place in map(str, entry if isinstance(entry, list) else [entry]):
        found = base / place if base.is_dir() else root / place
        if found.is_file():
            photos += _listed_in(found, root)
        elif found.is_dir() and not place.startswith(".."):
            photos += _photos_under(found)
    return photos


def _listed_by_voc(root: Path, split: str) -> list[Path]:
    lists = {path.stem: path for path in root.glob("ImageSets/Main/*.txt")}
    own = next((lists[name] for name in SPLITS[split] if name in lists), None)
    if lists and own is None:
        raise PicklineError(
            f"{root}/ImageSets/Main has no list for the {split} split. Give another --split, or add one."
        )
    stems = set(_lines(own)) if own else set()
    return [photo for photo in _photos_under(root / "JPEGImages") if photo.stem in stems]


def _listed_in(file: Path, root: Path) -> list[Path]:
    """A list's paths may count from a folder that is gone, so a photo is also found by its name."""
    by_name = {photo.name: photo for photo in _photos_under(root)}
    paths = (file.parent / line.replace("\\", "/") for line in _lines(file))
    return [path if path.exists() else by_name.get(path.name, path) for path in paths]


def _lines(file: Path) -> list[str]:
    try:
        return [line.strip() for line in file.read_text("utf-8-sig").splitlines() if line.strip()]
    except UnicodeError as error:
        raise PicklineError(f"{file}: not UTF-8 text. Save it as UTF-8.") from error


def _coco_for(root: Path, photos: list[Path], split: str) -> Path | None:
    folder, stems = photos[0].parent, {photo.stem.lower() for photo in photos}
    above = [folder, *(parent for parent in folder.parents if parent.is_relative_to(root))]
    for place in above:
        files = [
            file
            for file in sorted([*place.glob("*"), *place.glob("[Aa]nnotations/*")])
            if file.suffix.lower() == ".json" and not file.name.startswith(".") and file.stem.lower() not in stems
        ]
        named = [file for file in files if _split_of(file.stem) == split]
        candidates = [file for file in named or files if b'"categories"' in file.read_bytes().replace(b"\0", b"")]
        if len(candidates) > 1:
            raise PicklineError(f"{place} has several COCO files: {', '.join(c.name for c in candidates)}. Give one.")
        if candidates and (named or place == folder or _split_of(candidates[0].stem) is None):
            return candidates[0]
    return None


def _sidecars(photos: list[Path]) -> tuple[dict[Path, Path], list[Path]]:
    files: dict[Path, dict[str, Path]] = {}
    for folder in {photo.parent for photo in photos}:
        found = [
            file
            for place in _label_folders(folder)
            for file in place.iterdir()
            if not (file.name.startswith(".") or (place == folder and is_photo(file)))
        ]
        # Where a photo has several label files, the later suffix loses.
        files[folder] = {f.stem.lower(): f for kind in _SIDECARS[::-1] for f in found if f.suffix.lower() == kind}
    sidecars = {photo: file for photo in photos if (file := files[photo.parent].get(photo.stem.lower()))}
    kinds = {file.suffix.lower() for file in sidecars.values()}
    spare = {file for found in files.values() for file in found.values()} - set(sidecars.values())
    notes = ("classes", "readme", "notes", "license", "labels", *SPLITS, "val")
    return sidecars, sorted(f for f in spare if f.suffix.lower() in kinds and not f.stem.lower().startswith(notes))


def _label_folders(folder: Path) -> list[Path]:
    """The folder itself, and its twins in which `images` is `labels` or `annotations`."""
    places = [folder]
    for holder in (folder, *folder.parents[:2]):
        if holder.name.lower() in _PHOTO_FOLDERS:
            twins = [twin for twin in holder.parent.iterdir() if twin.name.lower() in _LABEL_FOLDERS]
            places += [twin / folder.relative_to(holder) for twin in twins]
    return [place for place in places if place.is_dir()]


def _class_names(root: Path, spec: dict[str, Any], sidecars: dict[Path, Path]) -> dict[int, str]:
    text = next((file for file in sidecars.values() if file.suffix.lower() in (".txt", ".png")), None)
    if text is None:
        return {}
    for folder in text.parents[:4]:
        lists = [file for name in ("classes.txt", "obj.names") if (file := folder / name).is_file()]
        names = spec.get("names") or _spec_in(folder).get("names")
        if names := names or (lists and _lines(lists[0])):
            if isinstance(names, str) or (isinstance(names, dict) and not all(map(str.isdecimal, names))):
                raise PicklineError(f"{root}: `names` is {names!r}. Give a list, as in [brick, concrete].")
            return {int(key): name for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}
    raise PicklineError(f"{root}: the labels have no class names. Add a data.yaml with `names`, or classes.txt.")


def _spec_in(folder: Path) -> dict[str, Any]:
    specs = (_yaml(file) for file in sorted(folder.iterdir()) if file.suffix.lower() in (".yaml", ".yml"))
    return next((spec for spec in specs if "names" in spec), {})


def _yaml(path: Path) -> dict[str, Any]:
    try:
        # As text, so that a class called `no` or `1` keeps its name.
        spec = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise PicklineError(f"{path}: not valid YAML: {error}") from error
    return spec if isinstance(spec, dict) else {}
