"""The regions that `blur` hides. They are among a dataset's labels, or drawn later into a file beside the photo."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pickline.datasets.curation.inventory import Inventory, Item, Progress, take_inventory
from pickline.datasets.formats.documents import words_in
from pickline.datasets.formats.layout import LabelSource
from pickline.datasets.formats.read import noting, read_labels, refuse
from pickline.datasets.formats.spelling import key
from pickline.datasets.labels import Label, Photo
from pickline.errors import PicklineError

PRIVATE_LABELS = ("face", "person", "licence plate", "license plate", "number plate", "logo", "private", "blur")
_TELLING_WORD = {".json": b'"shapes"', ".xml": b"<annotation"}
"""Of LabelMe and of VOC."""


@dataclass(frozen=True, slots=True)
class PrivateRegions:
    """A dataset, with the regions to hide set apart from its other labels."""

    inventory: Inventory
    """Without the private labels, so that no model learns a blur."""
    regions: dict[Path, list[Label]]


def find_private_regions(data: Path, hide: Sequence[str], progress: Progress) -> PrivateRegions:
    """A file that holds only private labels adds to its photo's labels, and does not take their place."""
    words = set(map(_word, (*PRIVATE_LABELS, *hide)))
    source = LabelSource(data)
    drawn = _drawn_beside(source)
    only_private = [file for file, photo in drawn.items() if photo.labels and not _others(photo.labels, words)]
    if only_private:
        source = LabelSource(data, without=only_private)
    inventory = take_inventory(source, progress).sound()
    # A folder's name labels no region.
    items = [] if source.classes else inventory.items
    labelled: dict[tuple[Path | None, Path], tuple[Label, ...]] = {}
    labelled |= {(file, photo.path): photo.labels for file, photo in drawn.items()}
    labelled |= {(item.file, item.photo.path): (*item.photo.labels, *item.photo.crowds) for item in items}
    _require(hide, (label for labels in labelled.values() for label in labels))
    regions: dict[Path, list[Label]] = {item.photo.path: [] for item in inventory.items}
    for (_, path), labels in labelled.items():
        if path in regions:
            regions[path] += [label for label in labels if _word(label.material) in words]
    public = [_without(item, words) for item in items]
    return PrivateRegions(replace(inventory, items=public or inventory.items), regions)


def _drawn_beside(source: LabelSource) -> dict[Path, Photo]:
    """By label file."""
    photos = {(photo.parent, key(photo.stem)): photo for photo in source.photos}
    drawn = {}
    faults: list[str] = []
    for file in source.files:
        word = _TELLING_WORD.get(file.suffix.lower())
        photo = photos.get((file.parent, key(file.stem)))
        if word and photo and words_in(file, [word]):
            with noting(faults, file):
                drawn[file] = read_labels(file, photo)
    refuse(faults)
    return drawn


def _word(name: str) -> str:
    return re.sub(r"[\s_-]", "", key(name)).removesuffix("s")


def _require(hide: Sequence[str], labels: Iterable[Label]) -> None:
    names = {_word(label.material): label.material for label in labels}
    unknown = [name for name in hide if _word(name) not in names]
    if unknown:
        known = ", ".join(sorted(names.values())) or "none"
        raise PicklineError(f"No region is labelled {', '.join(unknown)}. Give --hide one of the labels: {known}.")


def _others(labels: Iterable[Label], words: Collection[str]) -> tuple[Label, ...]:
    return tuple(label for label in labels if _word(label.material) not in words)


def _without(item: Item, words: Collection[str]) -> Item:
    photo = replace(item.photo, labels=_others(item.photo.labels, words), crowds=_others(item.photo.crowds, words))
    return replace(item, photo=photo)
