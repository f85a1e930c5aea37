"""Where and how files are written."""

import contextlib
import os
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """A crash leaves the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        if path.exists():  # before any of it is written, as a config may hold a password
            old = path.stat()
            os.fchmod(file.fileno(), old.st_mode)
            with contextlib.suppress(PermissionError):
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
        file.write(data)
    partial.replace(path)


def cache_folder() -> Path:
    """For what can be made again. systemd sets the first of these."""
    own, shared = os.environ.get("CACHE_DIRECTORY"), os.environ.get("XDG_CACHE_HOME")
    return Path(own) if own else Path(shared or Path.home() / ".cache") / "pickline"
