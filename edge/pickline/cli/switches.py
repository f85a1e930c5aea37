"""Commands that arm a line and choose its recipe, whether it is running or not."""

import getpass
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pickline.cli.common import ConfigFile
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.daemon.config import Config
    from pickline.daemon.switchboard import Switchboard


def arm(config: ConfigFile) -> None:
    """Arm a running line, and lift the hold that a stop or a disarm has left.

    A line that is not running still needs --arm, or armed = true, at its start.

    Example: pickline arm line.toml
    """
    with _switchboard(config) as (_, board):
        board.arm(_operator())


def disarm(config: ConfigFile) -> None:
    """Cancel the picks that are out, and send no more until `pickline arm`, even after a restart.

    Example: pickline disarm line.toml
    """
    with _switchboard(config) as (_, board):
        board.change(held_by=_operator())


def recipe(
    config: ConfigFile, name: Annotated[str | None, typer.Argument(help="Leave it out to list them.")] = None
) -> None:
    """Switch to another of the config's recipes.

    Example: pickline recipe line.toml clean-concrete
    """
    with _switchboard(config) as (line, board):
        names = list(line.all_recipes)
        if name is None:
            chosen = board.read().recipe or names[0]
            print("\n".join(f"{'*' if each == chosen else ' '} {each}" for each in names))
        elif name in names:
            board.change(recipe=name)
        else:
            raise PicklineError(f"{config} has no recipe {name}. It has {', '.join(names)}.")


@contextmanager
def _switchboard(path: Path) -> Iterator[tuple["Config", "Switchboard"]]:
    from pickline.daemon.config_file import load_config, with_state_dir
    from pickline.daemon.switchboard import Switchboard, is_running

    line = with_state_dir(load_config(path), path)
    with closing(Switchboard(line.state_dir)) as board:
        yield line, board
    if not is_running(line.state_dir):
        print(f"No running line uses {line.state_dir}, so this counts from its next start.", file=sys.stderr)


def _operator() -> str:
    try:
        return f"the user {getpass.getuser()[:64]}"
    except (KeyError, OSError):  # a container's user may have no name
        return f"the user {os.getuid()}"
