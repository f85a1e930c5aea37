"""How other processes know of a running line. Two daemons on one line would each pick every piece."""

import fcntl
import hashlib
import os
import socket
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.files import write_whole

RECIPES_FILE = "recipes.json"


class _LoadedRecipes(BaseModel):
    format: Literal[1] = 1
    names: list[str]


class LineLock:
    """A daemon's hold on its state folder and its pickers, until it closes this or dies.

    A lock on the folder is seen from other containers, but goes with the folder if that is deleted. So the daemon also
    binds names among Linux's abstract sockets, which nobody can delete. It receives nothing on them.
    """

    def __init__(self, config: Config) -> None:
        self._state_dir = config.state_dir
        with ExitStack() as stack:
            self._held = stack
            if config.state_dir:
                taken = f"This line is running already: another pickline uses {config.state_dir}."
                self._bind(_folder_name(config.state_dir), taken)
                self._lock_folder(config.state_dir, taken)
            for picker in config.picker:
                taken = f"This line is running already: another pickline sends picks to {picker.name} of {config.name}."
                self._bind(_socket_name(f"{config.name} {picker.name} {picker.address}"), taken)
            self._held = stack.pop_all()

    def renew(self) -> None:
        """Locks the folder again, after it has been deleted and made anew."""
        if self._state_dir:
            with suppress(OSError, PicklineError):
                self._lock_folder(self._state_dir, "")

    def announce(self, recipes: Iterable[str]) -> None:
        """Tells `pickline recipe` which recipes this daemon has."""
        if self._state_dir:
            # The journal raises the alarm for a disk that cannot be written.
            with suppress(OSError):
                text = _LoadedRecipes(names=list(recipes)).model_dump_json()
                write_whole(Path(self._state_dir, RECIPES_FILE), text.encode())

    def close(self) -> None:
        self._held.close()

    def _bind(self, name: str, taken: str) -> None:
        holder = self._held.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        try:
            holder.bind(name)
        except OSError as error:
            raise PicklineError(taken) from error

    def _lock_folder(self, state_dir: str, taken: str) -> None:
        descriptor = os.open(state_dir, os.O_RDONLY)
        if not _locked(descriptor):
            os.close(descriptor)
            raise PicklineError(taken)
        self._held.callback(os.close, descriptor)


def is_running(state_dir: str | None) -> bool:
    if not state_dir:
        return False
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        if probe.connect_ex(_folder_name(state_dir)) == 0:
            return True
    if not Path(state_dir).is_dir():
        return False
    descriptor = os.open(state_dir, os.O_RDONLY)
    try:
        return not _locked(descriptor)
    finally:
        os.close(descriptor)


def running_recipes(state_dir: str) -> list[str]:
    """Those that the daemon last announced."""
    try:
        return _LoadedRecipes.model_validate_json(Path(state_dir, RECIPES_FILE).read_bytes()).names
    except (OSError, ValidationError):
        return []


def _locked(descriptor: int) -> bool:
    """Takes the lock, unless another has it."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _folder_name(state_dir: str) -> str:
    return _socket_name(str(Path(state_dir).resolve()))


def _socket_name(key: str) -> str:
    return f"\0pickline-{hashlib.sha256(os.fsencode(key)).hexdigest()[:32]}"
