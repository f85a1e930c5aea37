"""Networks as OpenVINO has compiled them, on disk. Loading one takes a fifth of the time, and less memory."""

import contextlib
import hashlib
import re
from pathlib import Path

from pickline.errors import PicklineError
from pickline.files import cache_folder, write_whole

MOST_BYTES = 200_000_000
"""Of all the files. The least recently used go first."""
CPUINFO = Path("/proc/cpuinfo")
_DIGEST_BYTES = hashlib.sha256().digest_size


class CompiledNetwork:
    """The place of one compiled network in the cache. A missing, damaged or unwritable cache only costs time."""

    def __init__(self, onnx: bytes, settings: object) -> None:
        """`settings` are all else that the result depends on, but for the processor."""
        key = hashlib.sha256(onnx)
        key.update(repr((settings, _instruction_sets())).encode())
        self._name = f"{key.hexdigest()[:32]}.blob"

    def read(self) -> bytes | None:
        try:
            path = _folder() / self._name
            with path.open("rb") as file:
                digest = file.read(_DIGEST_BYTES)
                blob = file.read()
        except (OSError, PicklineError):
            return None
        with contextlib.suppress(OSError):
            path.touch()
        return blob if hashlib.sha256(blob).digest() == digest else None

    def write(self, blob: bytes) -> None:
        """Lines that write one network at once may mix their bytes. The digest shows that, as it shows other damage."""
        with contextlib.suppress(OSError, PicklineError):
            write_whole(_folder() / self._name, hashlib.sha256(blob).digest() + blob)
            _make_room()


def _folder() -> Path:
    return cache_folder() / "compiled"


def _instruction_sets() -> list[str]:
    """Those of the first core. A sandbox may hide them, and OpenVINO then still makes its own check."""
    try:
        cpuinfo = CPUINFO.read_text()
    except OSError:
        return []
    return re.findall(r"^(?:flags|Features)\s*:.*", cpuinfo, re.MULTILINE)[:1]


def _make_room() -> None:
    files = [(path.stat(), path) for path in _folder().glob("*.blob")]
    kept_bytes = 0
    for status, path in sorted(files, key=lambda each: each[0].st_mtime_ns, reverse=True):
        kept_bytes += status.st_size
        if kept_bytes > MOST_BYTES:
            path.unlink()
