"""Tells a video that was given in place of another kind of file."""

import shlex
from contextlib import suppress
from pathlib import Path

from pickline.errors import PicklineError

SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".3gp", ".mpg", ".mpeg", ".ts", ".mts"}
    | {".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
)


def refuse_video(path: Path, wanted: str) -> None:
    """`wanted` is what the command takes instead, as in "a config"."""
    if not path.is_dir() and (path.suffix.lower() in SUFFIXES or _is_animated_gif(path)):
        raise PicklineError(
            f"{path} is a video, and this takes {wanted}.\n"
            f"To count the pieces in a video, with no config: pickline try {shlex.quote(str(path))}"
        )


def _is_animated_gif(path: Path) -> bool:
    if path.suffix.lower() != ".gif":
        return False
    from PIL import Image

    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
        return bool(getattr(picture, "is_animated", False))
    return False
