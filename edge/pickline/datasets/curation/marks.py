"""The regions that `blur` hides. They are among a dataset's labels, or drawn later into a file beside the photo."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pickline.datasets.curation.inventory import Inventory, Item, Progress, take_inventory
from pickline.datasets.formats.layout import LabelSource
from pickline.datasets.formats.read import noting, read_labels, refuse
from pickline.datasets.formats.spelling import key
from pickline.datasets.labels import Label
from pickline.errors import PicklineError

MARKS = ("face", "person", "licence plate", "license plate", "number plate", "logo", "private", "blur")
_SIGNS = {".json": b'"shapes"', ".xml": b"<annotation"}
"""Of LabelMe and of VOC."""


@dataclass(frozen=True, slots=True)
class Marked:
    inventory: Inventory
    """Without the marks, so that no model learns a blur."""
    regions: dict[Path, list[Label]]


def find_marks(data: Path, hide: Sequence[str], progress: Progress) -> Marked:
    """A file that holds only marks adds to its photo's labels, and does not take their place."""
    words, source = set(map(_word, (*MARKS, *hide))), LabelSource(data)
    drawn = _drawn_beside(source)
    only_marks = [file for file, (_, labels) in drawn.items() if labels and len(_among(labels, words)) == len(labels)]
    inventory = take_inventory(LabelSource(data, without=only_marks) if only_marks else source, progress).sound()
    # A folder's name marks no region.
    items = [] if inventory.source.classes else inventory.items
    labelled = {(item.file, item.photo.path): (*item.photo.labels, *item.photo.crowds) for item in items}
    labelled = {(file, photo): labels for file, (photo, labels) in drawn.items()} | labelled
    _require(hide, (label for labels in labelled.values() for label in labels))
    regions: dict[Path, list[Label]] = {item.photo.path: [] for item in inventory.items}
    for (_, photo), labels in labelled.items():
        regions.get(photo, []).extend(_among(labels, words))
    return Marked(replace(inventory, items=[_without(item, words) for item in items] or inventory.items), regions)


def _drawn_beside(source: LabelSource) -> dict[Path, tuple[Path, tuple[Label, ...]]]:
    photos = {(photo.parent, key(photo.stem)): photo for photo in source.photos}
    drawn, faults = {}, list[str]()
    for file in source.files:
        sign, photo = _SIGNS.get(file.suffix.lower()), photos.get((file.parent, key(file.stem)))
        if sign and photo and sign in file.read_bytes():
            with noting(faults, file):
                drawn[file] = photo, read_labels(file, photo).labels
    refuse(faults)
    return drawn


def _word(name: str) -> str:
    return re.sub(r"[\s_-]", "", key(name)).removesuffix("s")


def _require(hide: Sequence[str], labels: Iterable[Label]) -> None:
    names = {_word(name): name for name in {label.material for label in labels}}
    if unknown := [name for name in hide if _word(name) not in names]:
        known = ", ".join(sorted(names.values())) or "none"
        raise PicklineError(f"No region is labelled {', '.join(unknown)}. Give --hide one of the labels: {known}.")


def _among(labels: Iterable[Label], words: Collection[str]) -> list[Label]:
    return [label for label in labels if _word(label.material) in words]


def _without(item: Item, words: Collection[str]) -> Item:
    photo = item.photo
    labels, crowds = (tuple(x for x in each if _word(x.material) not in words) for each in (photo.labels, photo.crowds))
    return replace(item, photo=replace(photo, labels=labels, crowds=crowds))
