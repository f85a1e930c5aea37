"""The part of the training photos that is kept for checkpoints, thresholds and the export's check."""

import hashlib
import os
from collections.abc import Hashable
from dataclasses import replace

from pickline.datasets.formats.spelling import original
from pickline.datasets.labels import Dataset, Photo
from pickline.errors import PicklineError

HELD_OUT_SHARE = 0.15


def hold_out(dataset: Dataset) -> tuple[Dataset, Dataset]:
    """The photos to learn from and those to check on. The choice depends on file names and clusters alone."""
    ranked = sorted(dataset.photos, key=lambda photo: hashlib.sha256(os.fsencode(original(photo.path))).digest())
    groups: dict[Hashable, set[Hashable]] = {}
    for photo in ranked:
        groups.setdefault(_group(photo), set()).add(subject_of(photo))
    with_labels = {_group(photo) for photo in ranked if photo.labels}
    labelled = {group: len(subjects) for group, subjects in groups.items() if group in with_labels}
    empty = {group: len(subjects) for group, subjects in groups.items() if group not in with_labels}
    if len(labelled) < 2:
        unit = "photos" if sum(labelled.values()) < 2 else "clusters of photos"
        raise PicklineError(f"Training needs at least 2 labelled {unit}, as some are held out; found {len(labelled)}.")
    held = (_share_of(labelled) or {min(labelled, key=labelled.__getitem__)}) | _share_of(empty)
    learn = tuple(photo for photo in ranked if _group(photo) not in held)
    check = tuple(photo for photo in ranked if _group(photo) in held)
    return replace(dataset, photos=learn), replace(dataset, photos=check)


def _share_of(sizes: dict[Hashable, int]) -> set[Hashable]:
    """The first groups that bring the count nearer to the share."""
    room = round(HELD_OUT_SHARE * sum(sizes.values()))
    taken = set()
    for group, size in sizes.items():
        if size < 2 * room:
            room -= size
            taken.add(group)
    return taken


def _group(photo: Photo) -> Hashable:
    return subject_of(photo) if photo.cluster is None else photo.cluster


def subject_of(photo: Photo) -> Hashable:
    """The altered copies of a photo are one subject. Two classes may each have a 1.jpg, and those are two."""
    return original(photo.path), photo.labels[0].material if photo.named_whole else None
