"""What the names of files, folders and classes say, however they were typed."""

import re
import unicodedata
from pathlib import PurePath

SPLITS = {
    "train": ("train", "training", "trainval"),
    "valid": ("valid", "val", "validation"),
    "test": ("test", "testing"),
}
PHOTO_FOLDERS = ("images", "jpegimages")
LABEL_FOLDERS = ("labels", "annotations", "masks")


def tidy(name: object) -> str:
    """macOS stores an accent apart from its letter, and most editors store the two as one."""
    return unicodedata.normalize("NFC", " ".join(str(name).split()))


def key(name: object) -> str:
    """The same for all spellings of one name."""
    return tidy(name).casefold()


def split_of(name: str) -> str | None:
    words = set(re.findall(r"[^\W\d_]+", key(name)))
    return next((split for split, spellings in SPLITS.items() if words & set(spellings)), None)


def original(photo: PurePath) -> str:
    """Roboflow names the altered copies of a photo NAME.rf.HASH.jpg."""
    return photo.name.split(".rf.")[0]
