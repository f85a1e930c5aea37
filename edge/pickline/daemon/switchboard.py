"""What people have switched, in a file that a running line watches and that outlasts it."""

import fcntl
import os
import tempfile
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from pickline.errors import PicklineError

FILE = "switches.json"
SIZE = 1024
"""It is always this long, and rewritten in place, so that a full disk cannot lose a disarm."""


class Switches(BaseModel, frozen=True):
    format: Literal[1] = 1
    held_by: str | None = None
    """What disarmed the line. Until a person clears this, nothing else arms it."""
    armings: int = 0
    """Rises each time that a person arms the line."""
    armed_by: str | None = None
    recipe: str | None = None


class Switchboard:
    def __init__(self, state_dir: str | None) -> None:
        """With no folder, nothing outlasts this."""
        if state_dir is None:
            self._file, path = tempfile.mkstemp()
            Path(path).unlink()
        else:
            try:
                Path(state_dir).mkdir(parents=True, exist_ok=True)
                self._file = os.open(Path(state_dir, FILE), os.O_RDWR | os.O_CREAT, 0o664)
            except OSError as error:
                remedy = "Set state_dir in the config to a folder that this user may write in."
                raise PicklineError(
                    f"Cannot keep the line's state in {state_dir}: {error.strerror}.\n{remedy}"
                ) from error
        if not os.fstat(self._file).st_size:
            try:
                self.change()
            except OSError as error:
                raise PicklineError(f"Cannot write in {state_dir}: {error.strerror}. Make room there.") from error

    def read(self) -> Switches:
        fcntl.flock(self._file, fcntl.LOCK_SH)
        try:
            return self._read()
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def arm(self, by: str) -> None:
        self.change(held_by=None, armings=self.read().armings + 1, armed_by=by)

    def change(self, **fields: Any) -> None:
        fcntl.flock(self._file, fcntl.LOCK_EX)
        try:
            os.pwrite(self._file, self._read().model_copy(update=fields).model_dump_json().encode().ljust(SIZE), 0)
        finally:
            fcntl.flock(self._file, fcntl.LOCK_UN)
        os.fsync(self._file)

    def close(self) -> None:
        os.close(self._file)

    def _read(self) -> Switches:
        try:
            return Switches.model_validate_json(os.pread(self._file, SIZE, 0) or b"{}")
        except ValidationError:
            return Switches(held_by=f"a {FILE} that cannot be read")
