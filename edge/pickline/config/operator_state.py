"""What people have switched, in a file that a running line watches and that outlasts it."""

import fcntl
import functools
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal

from pydantic import BaseModel, ValidationError

from pickline.errors import PicklineError

FILE = "switches.json"
SIZE = 1024
"""It is always this long, and rewritten in place, so that a full disk cannot lose a disarm."""
LOST_RECIPE = "?"
"""Stands for the recipe of a file that was damaged. No recipe can have this name."""


class Switches(BaseModel, frozen=True):
    """The content of the file."""

    format: Literal[1] = 1
    held_by: str | None = None
    """What disarmed the line. Until a person clears this, nothing else arms it."""
    armings: int = 0
    """Rises each time that a person arms the line."""
    armed_by: str | None = None
    recipe: str | None = None
    models: tuple[str, ...] = ()
    """Files in the state folder's `models`. The last is in use, and with none the config's is."""


UNREADABLE = Switches(held_by=f"a {FILE} that was gone or damaged", recipe=LOST_RECIPE)


class OperatorState:
    """A line's switches on the disk. Several processes may read and change them at once."""

    def __init__(self, state_dir: str | None) -> None:
        """With no folder, nothing outlasts this."""
        self._scratch = None if state_dir else tempfile.TemporaryDirectory()
        self._path = Path(self._scratch.name if self._scratch else str(state_dir), FILE)
        try:
            self.change()
        except OSError as error:
            raise PicklineError(
                f"Cannot keep the line's state in {self._path.parent}: {error.strerror}.\n"
                "Use sudo, make room, or set state_dir in the config to a folder that this user may write in."
            ) from error

    def read(self) -> Switches:
        try:
            with self._path.open("rb", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                return _parsed(file.read(SIZE))
        except OSError:
            return UNREADABLE

    def model_file(self, switches: Switches) -> str | None:
        return last_model(self._path.parent, switches.models)

    def arm(self, by: str) -> None:
        self._update(lambda old: {"held_by": None, "armings": old.armings + 1, "armed_by": by})

    def change(self, **fields: Any) -> None:
        self._update(lambda _: fields)

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def _update(self, changes: Callable[[Switches], dict[str, Any]]) -> None:
        if not self._path.exists():
            self._create()
        with self._path.open("r+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            switches = _parsed(file.read(SIZE))
            _write(file, switches.model_copy(update=changes(switches)))
            fcntl.flock(file, fcntl.LOCK_UN)
            os.fsync(file)

    def _create(self) -> None:
        """The file appears whole or not at all, so that an empty one is known to be damaged."""
        folder = self._path.parent
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, buffering=0) as file:
            os.fchmod(file.fileno(), 0o664)
            if os.geteuid() == 0:  # under sudo, the file must still belong to the line's own user
                os.fchown(file.fileno(), folder.stat().st_uid, folder.stat().st_gid)
            _write(file.file, Switches())
            os.fsync(file)
            with suppress(FileExistsError):
                os.link(file.name, self._path)


def last_model(state_dir: str | Path, models: Sequence[str]) -> str | None:
    return str(Path(state_dir, "models", models[-1])) if models else None


def chosen_model(state_dir: Path) -> str | None:
    """It writes nothing, and so serves a line that has never run."""
    with suppress(OSError):
        return last_model(state_dir, _parsed((state_dir / FILE).read_bytes()).models)
    return None


@functools.lru_cache(1)
def _parsed(text: bytes) -> Switches:
    """A running line reads the same text twenty times a second."""
    try:
        return Switches.model_validate_json(text)
    except ValidationError:
        return UNREADABLE


def _write(file: IO[bytes], switches: Switches) -> None:
    os.pwrite(file.fileno(), switches.model_dump_json().encode().ljust(SIZE), 0)
