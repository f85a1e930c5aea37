"""Finds the photos and the label files of each split, in the folder layouts that tools write.

An annotation file labels many photos, as COCO's and VIA's do. A sidecar labels the one photo that has its name.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pickline.datasets.formats.class_folders import classes_of, set_aside
from pickline.datasets.formats.class_names import ClassNames, class_list, text_lines
from pickline.datasets.formats.data_yaml import YAML_SUFFIXES, DataYaml
from pickline.datasets.formats.documents import words_in
from pickline.datasets.formats.sidecars import TEXT_SUFFIXES, find_sidecars
from pickline.datasets.formats.spelling import SPLITS, key, split_of
from pickline.datasets.formats.tree import files_under, photos_among, places_of
from pickline.errors import PicklineError
from pickline.photos import is_photo

CLUSTERS = "clusters.json"
"""Holds COCO's `images` for photos that have no COCO file: those in class folders, and unlabelled ones."""
FORMATS = "COCO, YOLO, VOC, LabelMe, VIA, masks, and a folder for each class"
_ANNOTATION_FILE_NAME = re.compile(r".*\.coco|instances_.*|via_region_data.*")
_TELLING_FIELDS = (
    {b'"images"', b'"file_name"'},
    {b'"images"', b'"categories"'},
    {b'"filename"', b'"regions"'},
)
"""Of COCO and of VIA. Label Studio's notes.json has categories alone."""


@dataclass(frozen=True, slots=True)
class Layout:
    """The photos of one split, and the files that label them."""

    photos: list[Path]
    annotation_files: dict[Path, list[Path]] = field(default_factory=dict)
    """Each with the photos among which its names are looked up."""
    sidecars: dict[Path, Path] = field(default_factory=dict)
    """The label file of each photo that has one."""
    empty: list[Path] = field(default_factory=list)
    """Photos with no label file, among others that have one."""
    strays: list[Path] = field(default_factory=list)
    """Files that may be labels, and whose photo is not there."""
    names: ClassNames = field(default_factory=ClassNames)
    passed_over: list[Path] = field(default_factory=list)
    """Label files whose photos have others."""


def root_of(path: Path) -> Path:
    """The folder of a dataset that is given as for `LabelSource`."""
    path = path.absolute()
    if not path.is_file():
        return path
    return _scope(path) if path.suffix.lower() == ".json" else path.parent


class LabelSource:
    """A dataset on disk, given by its folder, its data.yaml or an annotation file. `without` are files to ignore."""

    def __init__(self, path: Path, without: Collection[Path] = ()) -> None:
        if not path.exists():
            raise PicklineError(f"{path}: no such folder. Give a dataset: pickline reads {FORMATS}.")
        if path.is_file() and path.suffix.lower() not in (".json", *YAML_SUFFIXES):
            raise PicklineError(f"{path} is no dataset. Give a folder of photos, a data.yaml, or a COCO or VIA file.")
        path = path.absolute()
        self.given_file = path if path.is_file() and path.suffix.lower() == ".json" else None
        """The annotation file, if the dataset was given by one."""
        self.root = root_of(path)
        self._without = set(without)
        self._data_yaml: DataYaml | None = None
        if not self.given_file:
            self._data_yaml = DataYaml.read(path) if path.is_file() else DataYaml.find(path)
        self.files = sorted(set(files_under(self.root)) - self._without)
        self.photos = photos_among(self.files, self.root)
        stems = {key(photo.stem) for photo in self.photos}
        texts = [file for file in self.files if file.suffix.lower() in TEXT_SUFFIXES and file.name != CLUSTERS]
        self._annotation_files = [file for file in texts if key(file.stem) not in stems and _labels_many(file)]
        masks = set(filter(is_photo, self.files)) - set(self.photos)
        self._labelled = bool(self._annotation_files or masks) or any(key(file.stem) in stems for file in texts)
        self._places = places_of(self.photos, self.root, self._labelled)

    @cached_property
    def listed_classes(self) -> list[str] | None:
        """From a classes.txt, where there is no label file. An empty one says that no folder is a class."""
        if self._labelled:
            return None
        homes = [self.root, self.root.parent] if split_of(self.root.name) else [self.root]
        files = (home / "classes.txt" for home in homes)
        return next((class_list(file) for file in files if file.is_file()), None)

    @cached_property
    def classes(self) -> dict[Path, str]:
        """The class of each photo, where there is a folder for each and no label file anywhere."""
        if self._labelled or self.listed_classes == []:
            return {}
        folders = {photo: self.folders_of(photo) for photo in self.split_of or self.photos}
        classes = classes_of(folders, self.listed_classes or (), self.root)
        known = {key(name): name for name in classes.values()}
        in_no_split = [photo for photo in self.photos if photo not in folders]
        for photo in in_no_split:
            for name in map(key, self.folders_of(photo)):
                if name in known:
                    classes[photo] = known[name]
        return classes

    @cached_property
    def split_of(self) -> dict[Path, str]:
        """For the photos that a split's own folder or list holds."""
        return {photo: split for split, photos in self._own.items() for photo in photos}

    @cached_property
    def splits(self) -> dict[str, list[Path]]:
        """The photos of each split that there is. One that has only an annotation file gets all that it may name."""
        if self.given_file:
            return {}
        files = self._annotation_files
        whole = len(files) == 1 and files[0].parent in self._places
        named = set() if whole else {split_of(file.stem) for file in files}
        loose = [photo for photo in self.photos if photo not in self.split_of]
        splits = {split: self._own[split] or (loose if split in named else []) for split in SPLITS}
        return {split: photos for split, photos in splits.items() if photos}

    @cached_property
    def _own(self) -> dict[str, list[Path]]:
        if self.given_file:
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
        if not self.splits:
            return self.rest((), ())
        if split not in self.splits:
            others = ", ".join(sorted(self.splits))
            raise PicklineError(
                f"{self.root} has no {split} split, only {others}. "
                "To use one of those, give that split's own folder or COCO file."
            )
        return self._layout_of(self.splits[split], split, self._annotation_files, whole=not self._listed(split))

    def rest(self, photos: Collection[Path], annotation_files: Collection[Path]) -> Layout:
        """What is left beside these photos and annotation files."""
        if not self.photos:
            raise PicklineError(
                f"{self.root} holds no photos. Give the folder with the pictures and their labels. "
                "Save the frames of a video, and HEIC or raw photos, as JPEG or PNG first."
            )
        left = [photo for photo in self.photos if photo not in photos]
        if self.given_file:
            return Layout(left, {self.given_file: left})
        files = [file for file in self._annotation_files if file not in annotation_files]
        return self._layout_of(left, None, files, whole=not photos)

    def _layout_of(self, photos: list[Path], split: str | None, files: list[Path], whole: bool) -> Layout:
        file_of = {folder: _annotation_file_for(folder, split, files) for folder in {photo.parent for photo in photos}}
        among = {
            file: photos if split and split_of(file.stem) == split else _within(_scope(file), self.photos)
            for file in sorted(set(filter(None, file_of.values())))
        }
        others = [photo for photo in photos if not file_of[photo.parent]]
        sidecars, strays = find_sidecars(others, self._without)
        bare = [photo for photo in others if photo not in sidecars and not set_aside(self.folders_of(photo))]
        return Layout(
            photos=photos,
            annotation_files=among,
            sidecars=sidecars,
            empty=bare if sidecars else [],
            strays=strays if whole else [],
            names=self._class_names(sidecars.values()),
            passed_over=self._passed_over(photos, sidecars.values()),
        )

    def _class_names(self, sidecars: Collection[Path]) -> ClassNames:
        numbered = next((file for file in sidecars if file.suffix.lower() not in (".xml", ".json")), None)
        names = ClassNames.near(numbered, self._data_yaml) if numbered else ClassNames()
        if names is None:
            raise PicklineError(
                f"{self.root}: the labels have no class names. Add a data.yaml with `names`, or classes.txt."
            )
        return names

    def _passed_over(self, photos: list[Path], sidecars: Collection[Path]) -> list[Path]:
        """Of the files beside a photo. Labels in one format, and a few corrections in another, are easily made."""
        own = {(photo.parent, key(photo.stem)) for photo in photos}
        used = {*sidecars, *self._annotation_files}
        texts = (file for file in self.files if file.suffix.lower() in TEXT_SUFFIXES and file not in used)
        return [file for file in texts if (file.parent, key(file.stem)) in own]

    def _listed(self, split: str) -> list[Path]:
        return list(dict.fromkeys(self._listed_by_yaml(split) or self._listed_by_voc(split)))

    def _listed_by_yaml(self, split: str) -> list[Path]:
        """Paths in a data.yaml are often those of another machine, so they count only where they exist."""
        if not self._data_yaml:
            return []
        base = self.root / self._data_yaml.base
        photos = []
        for place in self._data_yaml.places_of(split):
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


def _labels_many(file: Path) -> bool:
    """Whether it is an annotation file. One that is empty or cut short counts too, so that it is named as damaged."""
    if file.suffix.lower() != ".json":
        return False
    if _ANNOTATION_FILE_NAME.fullmatch(key(file.stem)):
        return True
    found = words_in(file, set().union(*_TELLING_FIELDS))
    return any(fields <= found for fields in _TELLING_FIELDS)


def _annotation_file_for(folder: Path, split: str | None, annotation_files: list[Path]) -> Path | None:
    for place in (folder, *folder.parents):
        near = [file for file in annotation_files if place in (file.parent, _scope(file))]
        named = [file for file in near if split and split_of(file.stem) == split]
        files = named or [file for file in near if place == folder or split_of(file.stem) is None]
        if len(files) > 1:
            names = ", ".join(file.name for file in files)
            raise PicklineError(f"{place} has several COCO or VIA files: {names}. Give one.")
        if files:
            return files[0]
    return None


def _scope(annotation_file: Path) -> Path:
    """The folder whose photos it may label."""
    folder = annotation_file.parent
    return folder.parent if folder.name.lower() == "annotations" else folder


def _within(folder: Path, files: list[Path]) -> list[Path]:
    start = f"{folder}/".lower()
    return [file for file in files if str(file).lower().startswith(start)]
