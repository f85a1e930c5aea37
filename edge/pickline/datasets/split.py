"""The part of the training photos that is kept for checkpoints, thresholds and the export's check."""

import hashlib
from dataclasses import replace

from pickline.datasets.labels import Dataset, Photo
from pickline.errors import PicklineError

HELD_OUT_SHARE = 0.15


def hold_out(dataset: Dataset) -> tuple[Dataset, Dataset]:
    """The photos to learn from and those to check on. The choice depends on file names alone."""
    originals = list(dict.fromkeys(map(_original, sorted(dataset.photos, key=_rank))))
    if len(originals) < 2:
        raise PicklineError(f"Training needs at least 2 photos, as some are held out; found {len(originals)}.")
    held = set(originals[: max(1, round(HELD_OUT_SHARE * len(originals)))])
    ranked = sorted(dataset.photos, key=_rank)
    learn, check = (tuple(p for p in ranked if (_original(p) in held) == side) for side in (False, True))
    return replace(dataset, photos=learn), replace(dataset, photos=check)


def _original(photo: Photo) -> str:
    """Roboflow names the altered copies of a photo NAME.rf.HASH.jpg, and they must stay on one side."""
    return photo.path.name.split(".rf.")[0]


def _rank(photo: Photo) -> tuple[bool, bytes]:
    # Photos with pieces come first, so that a set rich in negatives still has something to check on.
    return not photo.labels, hashlib.sha256(_original(photo).encode()).digest()
