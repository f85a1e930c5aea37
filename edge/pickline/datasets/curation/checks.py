"""What is wrong with a dataset."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pickline.datasets.curation.inventory import Inventory, Item
from pickline.datasets.curation.links import COPY, LOOK_ALIKE, SAME_PICTURE, PhotoLink, strongest_first
from pickline.datasets.curation.same_pieces import pieces_differ
from pickline.datasets.curation.similarity import IDENTICAL
from pickline.datasets.formats.spelling import SPLITS
from pickline.datasets.labels import Label, Photo
from pickline.datasets.masks import label_iou
from pickline.geometry import best_pairs, ious
from pickline.survey.tags import position_of

DOUBLED_IOU = 0.85
SAME_PIECE_IOU = 0.5
OVERHANG_PX = 1.0
ALIKE = "alike"
"""The one kind of problem that is only worth a look."""


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing that is wrong with a dataset, and the photos that it concerns."""

    kind: str
    photos: list[str]
    detail: str


def problems_in(inventory: Inventory, links: Sequence[PhotoLink]) -> list[Problem]:
    items = {item.photo.path: item for item in inventory.items}.values()
    return [
        *(Problem("unreadable", [], fault) for fault in inventory.faults),
        *_empty_files(inventory),
        *_leaks(inventory, links),
        *_conflicts(inventory, links),
        *(Problem("doubled", [inventory.name_of(item)], each) for item in items for each in _doubled(item.photo)),
        *(Problem("outside", [inventory.name_of(item)], each) for item in items for each in _outside(item.photo)),
    ]


def _empty_files(inventory: Inventory) -> Iterator[Problem]:
    """An export made before the labels were saved would teach a model that there is nothing to find."""
    labelled = {item.file for item in inventory.items if item.photo.labels}
    listed = Counter(item.file for item in inventory.items)
    for file in inventory.annotation_files:
        if listed[file] and file not in labelled:
            yield Problem("empty", [], f"{file} lists {listed[file]} photos, and no piece in any of them")


def _why(link: PhotoLink) -> str:
    return link.reason if link.firm else f"{link.reason}, {link.similarity:.1%} similar"


def _leaks(inventory: Inventory, links: Sequence[PhotoLink]) -> Iterator[Problem]:
    """Each photo is named once, with the one most like it in an earlier split."""
    items = inventory.items
    named: dict[int, Problem] = {}
    for link in strongest_first(links):
        if len({items[link.first].split, items[link.second].split} - {None}) == 2:
            early, late = sorted(link[:2], key=lambda number: list(SPLITS).index(str(items[number].split)))
            if late in named and named[late].kind != ALIKE:
                continue
            pair = [inventory.name_of(items[early]), inventory.name_of(items[late])]
            detail = f"in {items[early].split} and {items[late].split}: {_why(link)}"
            if _only_alike(link, items[early].photo, items[late].photo):
                named.setdefault(late, Problem(ALIKE, pair, f"{detail}, but with other pieces"))
            else:
                named[late] = Problem("leak", pair, detail)
    yield from named.values()


def _only_alike(link: PhotoLink, first: Photo, second: Photo) -> bool:
    """With GPS they show one site, which is a leak whatever stands on it."""
    doubtful = link.reason == LOOK_ALIKE and link.similarity < COPY
    return doubtful and not (position_of(first.path) and position_of(second.path)) and pieces_differ(first, second)


def _conflicts(inventory: Inventory, links: Sequence[PhotoLink]) -> Iterator[Problem]:
    named = set()
    for link in strongest_first(links):
        if link.reason not in (IDENTICAL, SAME_PICTURE) or link.second in named:
            continue
        named.add(link.second)
        first = inventory.items[link.first]
        second = inventory.items[link.second]
        difference = _difference(first, second, identical=link.reason == IDENTICAL)
        if first.file and second.file and difference:
            pair = [inventory.name_of(first), inventory.name_of(second)]
            yield Problem("conflict", pair, f"{_why(link)}, {difference}")


def _difference(first: Item, second: Item, identical: bool) -> str | None:
    ours = first.photo.labels
    theirs = second.photo.labels
    if _summary(ours) != _summary(theirs):
        return f"labelled {_summary(ours)} and {_summary(theirs)}"
    if identical and ours:
        alike = np.array([[x.material == y.material for y in theirs] for x in ours])
        overlap = ious(np.array([x.box for x in ours]), np.array([x.box for x in theirs]))
        if len(best_pairs(overlap * alike, SAME_PIECE_IOU)) < len(ours):
            return "with the labels in other places"
    return None


def _summary(labels: Sequence[Label]) -> str:
    counts = sorted(Counter(label.material for label in labels).items())
    return " + ".join(name if count == 1 else f"{count} {name}" for name, count in counts) or "as empty"


def _doubled(photo: Photo) -> Iterator[str]:
    labels = photo.labels
    for label in labels:
        if len({part.tobytes() for part in label.polygons}) < len(label.polygons):
            yield f"{label} has one polygon twice"
    boxes = np.array([label.box for label in labels]).reshape(-1, 4)
    for first, second in np.argwhere(np.triu(ious(boxes, boxes), 1) >= SAME_PIECE_IOU):
        if label_iou(labels[first], labels[second]) >= DOUBLED_IOU:
            yield f"{labels[first]} is labelled again as {labels[second].material}"


def _outside(photo: Photo) -> Iterator[str]:
    for label in photo.labels:
        points = np.vstack([np.reshape(label.box, (2, 2)), *label.polygons])
        beyond = max(-points.min(), (points - photo.size).max())
        if beyond > OVERHANG_PX:
            yield "{} reaches {:.0f} px outside the {}x{} picture".format(label, beyond, *photo.size)
        elif label.box[0] == label.box[2] or label.box[1] == label.box[3]:
            yield f"{label} has no area"
