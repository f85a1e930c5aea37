"""Where and how files are written."""

import os
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """A crash leaves the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(data)
    partial.replace(path)


def cache_folder() -> Path:
    """For what can be made again. systemd sets the first of these."""
    own, shared = os.environ.get("CACHE_DIRECTORY"), os.environ.get("XDG_CACHE_HOME")
    return Path(own) if own else Path(shared or Path.home() / ".cache") / "pickline"
