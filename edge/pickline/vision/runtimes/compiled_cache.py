"""Networks as OpenVINO has compiled them, on disk. Loading one takes a fifth of the time, and less memory."""

import contextlib
import hashlib
import re
from pathlib import Path

from pickline.files import cache_folder, write_whole

MOST_BYTES = 200_000_000
"""Of all the files. The least recently used go first."""
_DIGEST_BYTES = hashlib.sha256().digest_size


class CompiledNetwork:
    """The place of one compiled network in the cache. A cache that is damaged or unwritable only costs time."""

    def __init__(self, onnx: bytes, settings: object) -> None:
        """`settings` are all else that the result depends on, but for the processor."""
        instruction_sets = re.findall(r"^(?:flags|Features)\s*:.*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        key = hashlib.sha256(onnx)
        key.update(repr((settings, instruction_sets[:1])).encode())
        self._path = cache_folder() / "compiled" / f"{key.hexdigest()[:32]}.blob"

    def read(self) -> bytes | None:
        try:
            with self._path.open("rb") as file:
                digest = file.read(_DIGEST_BYTES)
                blob = file.read()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            self._path.touch()
        return blob if hashlib.sha256(blob).digest() == digest else None

    def write(self, blob: bytes) -> None:
        with contextlib.suppress(OSError):
            write_whole(self._path, hashlib.sha256(blob).digest() + blob)
            self._make_room()

    def _make_room(self) -> None:
        files = [(path.stat(), path) for path in self._path.parent.glob("*.blob")]
        kept_bytes = 0
        for status, path in sorted(files, key=lambda each: each[0].st_mtime_ns, reverse=True):
            kept_bytes += status.st_size
            if kept_bytes > MOST_BYTES:
                path.unlink()
