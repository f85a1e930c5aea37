"""Finds the photos and the label files of one split, in the folder layouts that tools write."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pickline.errors import PicklineError
from pickline.photos import is_photo

SPLITS = {
    "train": ("train", "training"),
    "valid": ("valid", "val", "validation"),
    "test": ("test", "testing"),
}
_PHOTO_FOLDERS, _LABEL_FOLDERS = ("images", "jpegimages"), ("labels", "annotations")
_SIDECARS = (".xml", ".json", ".txt")


@dataclass(frozen=True, slots=True)
class Layout:
    photos: list[Path]
    coco: Path | None
    sidecars: dict[Path, Path]
    """The label file of each photo that has one."""
    strays: list[Path]
    """Files that may be labels, and whose photo is not there."""
    names: dict[int, str]
    """YOLO's class names."""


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
    return Layout(photos, coco, sidecars, [] if listed else strays, _yolo_names(root, spec, sidecars))


def _split_of(name: str) -> str | None:
    words = set(re.findall("[a-z]+", name.lower()))
    return next((split for split, spellings in SPLITS.items() if words & set(spellings)), None)


def _photos_under(folder: Path) -> list[Path]:
    return sorted(p for p in folder.rglob("*") if is_photo(p) and "/." not in f"/{p.relative_to(folder)}")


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
            photos += [
                found.parent / line.strip() for line in found.read_text("utf-8-sig").splitlines() if line.strip()
            ]
        elif found.is_dir() and not place.startswith(".."):
            photos += _photos_under(found)
    return photos


def _listed_by_voc(root: Path, split: str) -> list[Path]:
    lists = [path for name in SPLITS[split] if (path := root / "ImageSets/Main" / f"{name}.txt").is_file()]
    stems = {line.strip() for path in lists for line in path.read_text("utf-8-sig").splitlines()}
    return [photo for photo in _photos_under(root / "JPEGImages") if photo.stem in stems] if lists else []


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
        found = [file for place in _label_folders(folder) for file in place.iterdir() if not file.name.startswith(".")]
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


def _yolo_names(root: Path, spec: dict[str, Any], sidecars: dict[Path, Path]) -> dict[int, str]:
    text = next((file for file in sidecars.values() if file.suffix.lower() == ".txt"), None)
    if text is None:
        return {}
    for folder in text.parents[:4]:
        lists = [file for name in ("classes.txt", "obj.names") if (file := folder / name).is_file()]
        names = spec.get("names") or _spec_in(folder).get("names")
        if names := names or (lists and lists[0].read_text("utf-8-sig").strip().splitlines()):
            return {int(key): name for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}
    raise PicklineError(f"{root}: the YOLO labels have no class names. Add a data.yaml with `names`, or classes.txt.")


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
