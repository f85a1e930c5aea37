"""The part of the training photos that is kept for checkpoints, thresholds and the export's check."""

import hashlib
from dataclasses import replace

from pickline.datasets.labels import Dataset, Photo
from pickline.errors import PicklineError

HELD_OUT_SHARE = 0.15


def hold_out(dataset: Dataset) -> tuple[Dataset, Dataset]:
    """The photos to learn from and those to check on. The choice depends on file names alone."""
    if len(dataset.photos) < 2:
        raise PicklineError(f"Training needs at least 2 photos, as some are held out; found {len(dataset.photos)}.")
    ranked = sorted(dataset.photos, key=_rank)
    count = max(1, round(HELD_OUT_SHARE * len(ranked)))
    return replace(dataset, photos=tuple(ranked[count:])), replace(dataset, photos=tuple(ranked[:count]))


def _rank(photo: Photo) -> tuple[bool, bytes]:
    # Photos with pieces come first, so that a set rich in negatives still has something to check on.
    return not photo.labels, hashlib.sha256(photo.path.name.encode()).digest()
