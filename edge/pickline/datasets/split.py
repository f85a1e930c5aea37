"""The part of the training photos that is kept for checkpoints, thresholds and the export's check."""

import hashlib
from dataclasses import replace

from pickline.datasets.labels import Dataset, Photo
from pickline.errors import PicklineError

HELD_OUT_SHARE = 0.15


def hold_out(dataset: Dataset) -> tuple[Dataset, Dataset]:
    """The photos to learn from and those to check on. The choice depends on file names alone."""
    ranked = sorted(dataset.photos, key=lambda photo: hashlib.sha256(_original(photo).encode()).digest())
    labelled = list(dict.fromkeys(_original(photo) for photo in ranked if photo.labels))
    empty = list(dict.fromkeys(_original(photo) for photo in ranked if not photo.labels))
    if len(labelled) < 2:
        raise PicklineError(f"Training needs at least 2 labelled photos, as some are held out; found {len(labelled)}.")
    held = {*labelled[: max(1, round(HELD_OUT_SHARE * len(labelled)))], *empty[: round(HELD_OUT_SHARE * len(empty))]}
    learn, check = (tuple(p for p in ranked if (_original(p) in held) == side) for side in (False, True))
    return replace(dataset, photos=learn), replace(dataset, photos=check)


def _original(photo: Photo) -> str:
    """Roboflow names the altered copies of a photo NAME.rf.HASH.jpg, and they must stay on one side."""
    return photo.path.name.split(".rf.")[0]
