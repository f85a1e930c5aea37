"""Finds the photos and the label files of each split, in the folder layouts that tools write."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from pickline.datasets.formats.class_folders import classes_of, set_aside
from pickline.datasets.formats.spelling import (
    LABEL_FOLDERS,
    PHOTO_FOLDERS,
    SPLITS,
    class_list,
    key,
    split_of,
    text_lines,
)
from pickline.datasets.formats.tree import files_under, photos_among, places_of
from pickline.errors import PicklineError
from pickline.photos import is_photo

CLUSTERS = "clusters.json"
"""Holds COCO's `images` for photos that have no COCO file: those in class folders, and unlabelled ones."""
MASKS = (".png", ".tif", ".tiff", ".bmp")
_TEXTS = (".xml", ".json", ".txt")


@dataclass(frozen=True, slots=True)
class Layout:
    photos: list[Path]
    cocos: dict[Path, list[Path]] = field(default_factory=dict)
    """Each COCO file, and the photos among which its names are looked up."""
    sidecars: dict[Path, Path] = field(default_factory=dict)
    """The label file of each photo that has one."""
    empty: list[Path] = field(default_factory=list)
    """Photos with no label file, among others that have one."""
    strays: list[Path] = field(default_factory=list)
    """Files that may be labels, and whose photo is not there."""
    names: dict[int, str] = field(default_factory=dict)
    """The names of the classes that YOLO labels and mask images give by number."""
    passed_over: list[Path] = field(default_factory=list)
    """Label files whose photos have others."""


def root_of(path: Path) -> Path:
    """The folder of a dataset that is given as for `LabelSource`."""
    path = path.absolute()
    return path if not path.is_file() else _scope(path) if path.suffix.lower() == ".json" else path.parent


class LabelSource:
    """A dataset on disk, given by its folder, its data.yaml or a COCO file, and read as if `without` were gone."""

    def __init__(self, path: Path, without: Collection[Path] = ()) -> None:
        if not path.exists():
            raise PicklineError(f"{path}: no such folder. Give a dataset in COCO, YOLO, VOC or LabelMe format.")
        if path.is_file() and path.suffix.lower() not in (".json", ".yaml", ".yml"):
            raise PicklineError(f"{path} is no dataset. Give a folder of photos, a data.yaml or a COCO file.")
        path = path.absolute()
        self.coco = path if path.is_file() and path.suffix.lower() == ".json" else None
        self.root, self._without = root_of(path), set(without)
        self._spec = {} if self.coco else _yaml(path) if path.is_file() else _spec_in(path)
        self.files = sorted(set(files_under(self.root)) - self._without)
        self.photos = photos_among(self.files, self.root)
        stems = {key(photo.stem) for photo in self.photos}
        texts = [file for file in self.files if file.suffix.lower() in _TEXTS and file.name != CLUSTERS]
        jsons = (file for file in texts if file.suffix.lower() == ".json" and key(file.stem) not in stems)
        self._cocos = list(filter(_is_coco, jsons))
        masks = set(filter(is_photo, self.files)) - set(self.photos)
        self._labelled = bool(self._cocos or masks) or any(key(file.stem) in stems for file in texts)
        self._places = places_of(self.photos, self.root, self._labelled)

    @cached_property
    def listed_classes(self) -> list[str] | None:
        """From a classes.txt, where there is no label file. An empty one says that no folder is a class."""
        homes = (self.root, self.root.parent) if split_of(self.root.name) else (self.root,)
        files = () if self._labelled else (home / "classes.txt" for home in homes)
        return next((class_list(file) for file in files if file.is_file()), None)

    @cached_property
    def classes(self) -> dict[Path, str]:
        """The class of each photo, where there is a folder for each and no label file anywhere."""
        if self._labelled or self.listed_classes == []:
            return {}
        folders = {photo: self.folders_of(photo) for photo in self.split_of or self.photos}
        classes = classes_of(folders, self.listed_classes or (), self.root)
        known = {key(name): name for name in classes.values()}
        beside = (photo for photo in self.photos if self.split_of and photo not in self.split_of)
        return classes | {p: known[name] for p in beside for name in map(key, self.folders_of(p)) if name in known}

    @cached_property
    def split_of(self) -> dict[Path, str]:
        """For the photos that a split's own folder or list holds."""
        return {photo: split for split, photos in self._own.items() for photo in photos}

    @cached_property
    def splits(self) -> dict[str, list[Path]]:
        """The photos of each split that there is. One that has only a COCO file gets all that it may name."""
        loose = [] if self.coco else [photo for photo in self.photos if photo not in self.split_of]
        whole = len(self._cocos) == 1 and self._cocos[0].parent in self._places
        named = {} if whole else {split_of(file.stem): loose for file in self._cocos}
        return {split: photos for split in SPLITS if (photos := self._own.get(split) or named.get(split))}

    @cached_property
    def _own(self) -> dict[str, list[Path]]:
        if self.coco:
            return {}
        return {
            split: self._listed(split) or [photo for photo in self.photos if self._places[photo.parent].split == split]
            for split in SPLITS
        }

    def folders_of(self, photo: Path) -> tuple[str, ...]:
        """Those on the way to it, less its split's."""
        return self._places[photo.parent].folders if photo.parent in self._places else ()

    def layout(self, split: str) -> Layout:
        """A folder with no splits in it is taken whole."""
        if self.splits and split not in self.splits:
            others = ", ".join(sorted(self.splits))
            raise PicklineError(f"{self.root} has no {split} split, only {others}. Give its folder or COCO file.")
        if not self.splits:
            return self.rest((), ())
        return self._layout_of(self.splits[split], split, self._cocos, whole=not self._listed(split))

    def rest(self, photos: Collection[Path], cocos: Collection[Path]) -> Layout:
        """What is left beside these photos and COCO files."""
        if not self.photos:
            raise PicklineError(
                f"{self.root} holds no photos. Give the folder with the pictures and their labels. "
                "Save the frames of a video, and HEIC or raw photos, as JPEG or PNG first."
            )
        left = [photo for photo in self.photos if photo not in photos]
        if self.coco:
            return Layout(left, {self.coco: left})
        return self._layout_of(left, None, [file for file in self._cocos if file not in cocos], whole=not photos)

    def _layout_of(self, photos: list[Path], split: str | None, cocos: list[Path], whole: bool) -> Layout:
        coco_of = {folder: self._coco_for(folder, split, cocos) for folder in {photo.parent for photo in photos}}
        among = {
            file: photos if split and split_of(file.stem) == split else _within(_scope(file), self.photos)
            for file in sorted(set(filter(None, coco_of.values())))
        }
        others = [photo for photo in photos if not coco_of[photo.parent]]
        sidecars, strays = _sidecars(others, self._without)
        empty = [p for p in others if sidecars and p not in sidecars and not set_aside(self.folders_of(p))]
        names = _class_names(self.root, self._spec, sidecars)
        return Layout(photos, among, sidecars, empty, strays if whole else [], names, self._unread(photos, sidecars))

    def _unread(self, photos: list[Path], sidecars: dict[Path, Path]) -> list[Path]:
        """Of the files beside a photo. Labels in one format, and a few corrections in another, are easily made."""
        own, used = {(photo.parent, key(photo.stem)) for photo in photos}, {*sidecars.values(), *self._cocos}
        texts = (file for file in self.files if file.suffix.lower() in _TEXTS and file not in used)
        return [file for file in texts if (file.parent, key(file.stem)) in own]

    def _coco_for(self, folder: Path, split: str | None, cocos: list[Path]) -> Path | None:
        for place in (folder, *folder.parents):
            files = [file for file in cocos if place in (file.parent, _scope(file))]
            named = [file for file in files if split and split_of(file.stem) == split]
            files = named or [file for file in files if place == folder or split_of(file.stem) is None]
            if len(files) > 1:
                raise PicklineError(f"{place} has several COCO files: {', '.join(f.name for f in files)}. Give one.")
            if files:
                return files[0]
        return None

    def _listed(self, split: str) -> list[Path]:
        return list(dict.fromkeys(self._listed_by_spec(split) or self._listed_by_voc(split)))

    def _listed_by_spec(self, split: str) -> list[Path]:
        """Paths in a data.yaml are often those of another machine, so they count only where they exist."""
        entry: str | list[str] = next((self._spec[name] for name in SPLITS[split] if self._spec.get(name)), [])
        base = self.root / str(self._spec.get("path") or "")
        photos = []
        for place in (str(each).replace("\\", "/") for each in (entry if isinstance(entry, list) else [entry])):
            found = base / place if base.is_dir() else self.root / place
            if found.is_file():
                photos += self._listed_in(found)
            elif found.is_dir() and not place.startswith(".."):
                photos += photos_among(list(files_under(found)), found)
        own = {photo.resolve(): photo for photo in self.photos} if photos else {}
        return [own.get(photo.resolve(), photo) for photo in photos]

    def _listed_in(self, file: Path) -> list[Path]:
        """A list's paths may count from a folder that is gone, so a photo is also found by its name."""
        by_name = {key(photo.name): photo for photo in self.photos}
        paths = (file.parent / line.replace("\\", "/") for line in text_lines(file))
        return [path if path.exists() else by_name.get(key(path.name), path) for path in paths]

    def _listed_by_voc(self, split: str) -> list[Path]:
        lists = {key(path.stem): path for path in _within(self.root / "ImageSets/Main", self.files)}
        own = next((lists[name] for name in SPLITS[split] if name in lists), None)
        if own is None:
            return []
        photos = _within(self.root / "JPEGImages", self.photos)
        by_name = {key(name): photo for photo in photos for name in (photo.stem, photo.name)}
        return [by_name.get(key(line), self.root / "JPEGImages" / f"{line}.jpg") for line in text_lines(own)]


def _is_coco(file: Path) -> bool:
    """Even if it is cut short, so that it is named as damaged. Label Studio's notes.json has categories alone."""
    text = file.read_bytes().replace(b"\0", b"")
    return b'"images"' in text and (b'"file_name"' in text or b'"categories"' in text)


def _scope(coco: Path) -> Path:
    return coco.parent.parent if coco.parent.name.lower() == "annotations" else coco.parent


def _within(folder: Path, files: list[Path]) -> list[Path]:
    start = f"{folder}/".lower()
    return [file for file in files if str(file).lower().startswith(start)]


def _sidecars(photos: list[Path], without: set[Path]) -> tuple[dict[Path, Path], list[Path]]:
    files: dict[Path, dict[str, Path]] = {}
    for folder in {photo.parent for photo in photos}:
        found = [
            file
            for place in _label_folders(folder)
            for file in place.iterdir()
            if not (file.name.startswith(".") or file in without or (place == folder and is_photo(file)))
        ]
        # Where a photo has several label files, the later suffix loses.
        kinds = (*_TEXTS, *MASKS, ".jpg", ".jpeg")[::-1]
        files[folder] = {_labelled_stem(f): f for kind in kinds for f in found if f.suffix.lower() == kind}
    sidecars = {photo: file for photo in photos if (file := files[photo.parent].get(key(photo.stem)))}
    used = {file.suffix.lower() for file in sidecars.values()}
    spare = {file for found in files.values() for file in found.values()} - set(sidecars.values())
    notes = ("classes", "clusters", "readme", "notes", "license", "labels", *SPLITS, "val")
    return sidecars, sorted(f for f in spare if f.suffix.lower() in used and not f.stem.lower().startswith(notes))


def _labelled_stem(file: Path) -> str:
    return key(file.stem).removesuffix("_mask" if is_photo(file) else "")


def _label_folders(folder: Path) -> list[Path]:
    """The folder itself, its own folders of labels, and its twins in which `images` is `labels` or `annotations`."""
    places = [folder, *(inner for inner in folder.glob("*") if inner.name.lower() in LABEL_FOLDERS)]
    for holder in (folder, *folder.parents[:2]):
        if holder.name.lower() in PHOTO_FOLDERS:
            twins = [twin for twin in holder.parent.glob("*") if twin.name.lower() in LABEL_FOLDERS]
            places += [twin / folder.relative_to(holder) for twin in twins]
    return [place for place in places if place.is_dir()]


def _class_names(root: Path, spec: dict[str, Any], sidecars: dict[Path, Path]) -> dict[int, str]:
    text = next((file for file in sidecars.values() if file.suffix.lower() not in (".xml", ".json")), None)
    if text is None:
        return {}
    for folder in text.parents[:4]:
        lists = sorted(file for file in folder.iterdir() if file.name.lower() in ("classes.txt", "obj.names"))
        names = spec.get("names") or _spec_in(folder).get("names")
        if names := names or (lists and class_list(lists[0])):
            if isinstance(names, str) or (isinstance(names, dict) and not all(map(str.isdecimal, names))):
                raise PicklineError(f"{root}: `names` is {names!r}. Give a list, as in [brick, concrete].")
            return {int(n): name for n, name in (names.items() if isinstance(names, dict) else enumerate(names))}
    raise PicklineError(f"{root}: the labels have no class names. Add a data.yaml with `names`, or classes.txt.")


def _spec_in(folder: Path) -> dict[str, Any]:
    files = (file for file in sorted(folder.iterdir()) if file.suffix.lower() in (".yaml", ".yml"))
    specs = (_yaml(file) for file in files if not file.name.startswith("."))
    return next((spec for spec in specs if "names" in spec), {})


def _yaml(path: Path) -> dict[str, Any]:
    try:
        # As text, so that a class called `no` or `1` keeps its name.
        spec = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise PicklineError(f"{path}: not valid YAML: {error}") from error
    return {key(name): value for name, value in spec.items()} if isinstance(spec, dict) else {}
