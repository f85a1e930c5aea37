"""Has another process build or check an engine.

TensorRT holds Python's interpreter lock for seconds on end while it builds, which would stop a running line's
heartbeat. A library that aborts also ends only that process.
"""

import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pickline.errors import PicklineError
from pickline.vision.model import Model
from pickline.vision.runtimes.engine_cache import CachedEngine
from pickline.vision.runtimes.profile import Shape

JOB_FILE = "job.pickle"
ERROR_FILE = "error.txt"
"""The other process writes it last. It is empty if all went well."""
_STANDARD_ERROR = 2


@dataclass(frozen=True, slots=True)
class EngineJob:
    """An engine that is to be built if it is missing, checked against its model, and kept if they agree."""

    model: Model
    cached: CachedEngine
    shape: Shape
    """The one to check it at."""
    photos: Path | None

    def run(self) -> None:
        with tempfile.TemporaryDirectory(prefix="pickline-") as name:
            folder = Path(name)
            (folder / JOB_FILE).write_bytes(pickle.dumps(self))
            command = [sys.executable, "-m", "pickline_export.engine", name]
            # Standard output is for results, and TensorRT logs there.
            status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=_STANDARD_ERROR, check=False).returncode
            if not (folder / ERROR_FILE).exists():
                how = f"by signal {-status}" if status < 0 else f"with status {status}"
                raise PicklineError(
                    f"{self.model.name}: the process that builds its engine ended {how}.\n"
                    "Any reason is above. Signal 9 means too little memory: stop other programs, and try again."
                )
            if error := (folder / ERROR_FILE).read_text("utf-8"):
                raise PicklineError(error)
