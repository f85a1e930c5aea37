"""Commands that arm a line and choose its recipe and its detector, whether it is running or not."""

import getpass
import hashlib
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from pickline.cli.common import ConfigFile
from pickline.errors import PicklineError
from pickline.files import write_whole

if TYPE_CHECKING:
    from pickline.config.operator_state import OperatorState
    from pickline.config.schema import Config
    from pickline.vision.runner import Runner

MOST_MODELS = 8
RELOAD_WAIT_S = 2.0
"""For a running line to load a recipe that has only just been written into its config."""


def arm(config: ConfigFile) -> None:
    """Let a running line send picks, also after a disarm or a stop input.

    If the line is not running, this only lifts an earlier disarm. The line then still needs --arm, or armed = true
    in its config, to start armed.

    Example: pickline arm line.toml
    """
    from pickline.config.operator_state import FILE, LOST_RECIPE

    with _operator_state(config) as (line, state):
        if state.read().recipe == LOST_RECIPE and len(line.all_recipes) > 1:
            raise PicklineError(
                f"The line's {FILE} was damaged, and the chosen recipe was lost.\n"
                f"First choose one with `pickline recipe`: {', '.join(line.all_recipes)}."
            )
        state.arm(_operator())


def disarm(config: ConfigFile) -> None:
    """Cancel the picks that are out, and send no more.

    The line stays disarmed until a person arms it, even through a restart. pickline is no safety device.

    Example: pickline disarm line.toml
    """
    from pickline.config.operator_state import OperatorState

    state_dir = _state_dir_to_disarm(config)
    with closing(OperatorState(state_dir)) as state:
        state.change(held_by=_operator())
    _note_if_stopped(state_dir)


def recipe(
    config: ConfigFile,
    name: Annotated[str | None, typer.Argument(help="The recipe's name. Leave it out to list the recipes.")] = None,
) -> None:
    """Switch a line to another of its config's recipes, or list them.

    Example: pickline recipe line.toml clean-concrete
    """
    with _operator_state(config) as (line, state):
        names = list(line.all_recipes)
        if name is None:
            chosen = state.read().recipe or names[0]
            _print_choice(names, names.index(chosen) if chosen in names else None)
            return
        if name not in names:
            raise PicklineError(f"{config} has no recipe {name}. It has {', '.join(names)}.")
        _require_loaded(str(line.state_dir), name)
        state.change(recipe=name)


def model(
    config: ConfigFile,
    file: Annotated[
        Path | None, typer.Argument(help="A detector's ONNX file. Leave it out to list those used.")
    ] = None,
    back: Annotated[bool, typer.Option("--back", help="Return to the model before.")] = False,
) -> None:
    """Switch a line to another detector, without stopping it, or back again.

    The detector is first loaded on the line's runtime. On a GPU that builds its engine, which takes minutes.

    Example: pickline model line.toml wood.onnx
    """
    from pickline.config.operator_state import last_model
    from pickline.reloading import Loaded

    if file and back:
        raise PicklineError("Give a file or --back, not both.")
    with _operator_state(config) as (line, state):
        models = state.read().models
        if file:
            detector = Loaded.of(line.with_detector(str(file))).models.detector
            name = _copied(cast("Runner", detector).model.onnx, file, Path(str(line.state_dir), "models"))
            state.change(models=(*models[-MOST_MODELS + 1 :], name))
        elif back and not models:
            raise PicklineError(f"{line.name} uses its config's model, so there is none to go back to.")
        elif back:
            Loaded.of(line.with_detector(last_model(str(line.state_dir), models[:-1])))
            state.change(models=models[:-1])
        names = [line.with_detector(None).model.file, *state.read().models]
        _print_choice(names, len(names) - 1)


def _state_dir_to_disarm(path: Path) -> str:
    """A line runs on when its config is saved with a mistake, and must then still be reached."""
    from pickline.config.effective import effective_config, state_dir_despite_faults
    from pickline.config.running import is_running

    try:
        return str(effective_config(path).state_dir)
    except PicklineError as error:
        state_dir = state_dir_despite_faults(path)
        if not (state_dir and is_running(state_dir)):
            raise PicklineError(f"{error}\nNothing was disarmed.") from error
        print(f"{error}\nThe running line is being disarmed all the same.", file=sys.stderr)
        return state_dir


def _require_loaded(state_dir: str, name: str) -> None:
    from pickline.config.running import is_running, running_recipes

    deadline_s = time.monotonic() + RELOAD_WAIT_S
    while is_running(state_dir) and name not in running_recipes(state_dir):
        if time.monotonic() > deadline_s:
            raise PicklineError(
                f"The running line has no recipe {name}, so nothing was switched.\n"
                "It runs from another config, or has refused this one's recipes. See its alarms, or restart it."
            )
        time.sleep(0.05)


def _copied(onnx: bytes, file: Path, folder: Path) -> str:
    """The name of a copy in the folder, which the line's own user can read, and nothing changes under the line."""
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", file.stem)[:30]
    copy = folder / f"{stem}-{hashlib.sha256(onnx).hexdigest()[:8]}.onnx"
    write_whole(copy, onnx)
    weights = file.with_suffix(".safetensors")
    if weights.exists():  # for a later fine-tuning
        write_whole(copy.with_suffix(weights.suffix), weights.read_bytes())
    return copy.name


def _print_choice(names: Sequence[str], chosen: int | None) -> None:
    for index, name in enumerate(names):
        print("*" if index == chosen else " ", name)


@contextmanager
def _operator_state(path: Path) -> Iterator[tuple["Config", "OperatorState"]]:
    from pickline.config.effective import effective_config
    from pickline.config.operator_state import OperatorState

    line = effective_config(path)
    with closing(OperatorState(line.state_dir)) as state:
        yield line, state
    _note_if_stopped(str(line.state_dir))


def _note_if_stopped(state_dir: str) -> None:
    from pickline.config.running import is_running

    if not is_running(state_dir):
        print(f"No running line uses {state_dir}, so this counts from its next start.", file=sys.stderr)


def _operator() -> str:
    try:
        return f"the user {getpass.getuser()[:64]}"
    except (KeyError, OSError):  # a container's user may have no name
        return f"the user {os.getuid()}"
