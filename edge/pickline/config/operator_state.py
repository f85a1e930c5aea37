"""What people have switched, in a file that a running line watches and that outlasts it."""

import fcntl
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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
    models: tuple[str, ...] = ()
    """Files in the state folder's `models`. The last is in use, and with none the config's is."""


class OperatorState:
    def __init__(self, state_dir: str | None) -> None:
        """With no folder, nothing outlasts this."""
        self._scratch = None if state_dir else tempfile.TemporaryDirectory()
        self._path = Path(self._scratch.name if self._scratch else str(state_dir), FILE)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self.change()
        except OSError as error:
            raise PicklineError(
                f"Cannot keep the line's state in {self._path.parent}: {error.strerror}.\n"
                "Use sudo, make room, or set state_dir in the config to a folder that this user may write in."
            ) from error

    def read(self) -> Switches:
        try:
            with self._path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                return _parsed(file.read(SIZE))
        except OSError:
            return UNREADABLE

    def model_file(self, switches: Switches) -> str | None:
        return last_model(self._path.parent, switches.models)

    def arm(self, by: str) -> None:
        self.change(held_by=None, armings=self.read().armings + 1, armed_by=by)

    def change(self, **fields: Any) -> None:
        with os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o664), "r+b", buffering=0) as file:
            if os.geteuid() == 0:  # under sudo, the file must still belong to the line's own user
                os.fchown(file.fileno(), (owner := self._path.parent.stat()).st_uid, owner.st_gid)
            fcntl.flock(file, fcntl.LOCK_EX)
            switches = _parsed(file.read(SIZE)).model_copy(update=fields)
            os.pwrite(file.fileno(), switches.model_dump_json().encode().ljust(SIZE), 0)
            fcntl.flock(file, fcntl.LOCK_UN)
            os.fsync(file)

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()


UNREADABLE = Switches(held_by=f"a {FILE} that is gone or cannot be read")


def _parsed(text: bytes) -> Switches:
    try:
        return Switches.model_validate_json(text or b"{}")
    except ValidationError:
        return UNREADABLE


def last_model(state_dir: str | Path, models: Sequence[str]) -> str | None:
    return str(Path(state_dir, "models", models[-1])) if models else None


def chosen_model(state_dir: Path) -> str | None:
    """It writes nothing, and so serves a line that has never run."""
    with suppress(OSError):
        return last_model(state_dir, _parsed(Path(state_dir, FILE).read_bytes()).models)
    return None


@contextmanager
def claim(state_dir: str) -> Iterator[bool]:
    """Gives False if a running line has the folder. Two daemons on one line would each pick every piece."""
    descriptor = os.open(state_dir, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            free = True
        except BlockingIOError:
            free = False
        yield free
    finally:
        os.close(descriptor)


def is_running(state_dir: str | None) -> bool:
    if not state_dir or not Path(state_dir).is_dir():
        return False
    with claim(state_dir) as free:
        return not free
