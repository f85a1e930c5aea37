"""What the names of files, folders and classes say, however they were typed."""

import re
import unicodedata
from pathlib import Path, PurePath

from pickline.errors import PicklineError

SPLITS = {
    "train": ("train", "training", "trainval"),
    "valid": ("valid", "val", "validation"),
    "test": ("test", "testing"),
}
PHOTO_FOLDERS, LABEL_FOLDERS = ("images", "jpegimages"), ("labels", "annotations", "masks")
_HEADING = re.compile(r"((class|label|category|material)[ _]?)?(name)?(e?s)?|categories|.*:", re.IGNORECASE)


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


def text_lines(file: Path) -> list[str]:
    """Without empty lines and comments."""
    try:
        lines = map(str.strip, file.read_text("utf-8-sig").splitlines())
    except UnicodeError as error:
        raise PicklineError(f"{file}: not UTF-8 text. Save it as UTF-8.") from error
    return [line for line in lines if line.strip(",;") and not line.startswith("#")]


def class_list(file: Path) -> list[str]:
    """A name on each line, which may stand behind its number."""
    names = [line.strip(',;"') for line in text_lines(file)]
    numbered = [re.fullmatch(r"(\d+)[\s:;,]+(.+)", name) for name in names]
    if [int(match[1]) if match else None for match in numbered] == list(range(len(names))):
        return [match[2] for match in numbered if match]
    if _HEADING.fullmatch(names[0]) or re.search("[;\t]", names[0]):
        raise PicklineError(
            f"{file} begins with `{names[0]}`, which looks like a title and would be class 0.\n"
            "Keep one name on a line and no title, or number the lines, as in `0 brick`."
        )
    return names
