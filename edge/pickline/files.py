"""Where and how files are written."""

import contextlib
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from pickline.errors import PicklineError


def write_whole(path: Path, data: bytes) -> None:
    with writing_whole(path) as file:
        file.write(data)


@contextlib.contextmanager
def writing_whole(path: Path) -> Iterator[BinaryIO]:
    """A crash leaves the old file or the new one, never a part. A link stays, and a pipe or a device is written to."""
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():  # before any of it is written, as a config may hold a password
                old = path.stat()
                os.fchmod(file.fileno(), old.st_mode)
                with contextlib.suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def cache_folder() -> Path:
    """For what can be made again. systemd sets the first of these."""
    if own := os.environ.get("CACHE_DIRECTORY"):
        return Path(own)
    if shared := os.environ.get("XDG_CACHE_HOME"):
        return Path(shared, "pickline")
    try:
        return Path.home() / ".cache" / "pickline"
    except RuntimeError as error:
        raise PicklineError(
            "This user has no home folder for pickline's cache. Set CACHE_DIRECTORY to a folder that it may write in."
        ) from error


def check_writable(path: Path) -> None:
    """For a file that is written at the end of long work. Makes its folder."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise PicklineError(f"{path.parent}: cannot write there: {error.strerror}. Choose another folder.") from error


def unused_name(path: Path) -> Path:
    """`path`, or if that is taken, the first of NAME-2, NAME-3 and so on that is not."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not os.path.lexists(each))


def same_file(path: Path, other: Path) -> bool:
    """Through any link, and whether or not they exist yet."""
    return path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()
