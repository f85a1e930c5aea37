"""Commands that arm a line and choose its recipe, whether it is running or not."""

import getpass
import os
import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pickline.cli.common import ConfigFile
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.config.operator_state import OperatorState
    from pickline.config.schema import Config

MOST_MODELS = 8


def arm(config: ConfigFile) -> None:
    """Arm a running line, and lift the hold that a stop or a disarm has left.

    A line that is not running still needs --arm, or armed = true, at its start.

    Example: pickline arm line.toml
    """
    with _operator_state(config) as (_, operator_state):
        operator_state.arm(_operator())


def disarm(config: ConfigFile) -> None:
    """Cancel the picks that are out, and send no more until `pickline arm`, even after a restart.

    Example: pickline disarm line.toml
    """
    with _operator_state(config) as (_, operator_state):
        operator_state.change(held_by=_operator())


def recipe(
    config: ConfigFile, name: Annotated[str | None, typer.Argument(help="Leave it out to list them.")] = None
) -> None:
    """Switch to another of the config's recipes.

    Example: pickline recipe line.toml clean-concrete
    """
    with _operator_state(config) as (line, operator_state):
        names = list(line.all_recipes)
        if name is None:
            chosen = operator_state.read().recipe or names[0]
            print("\n".join(f"{'*' if each == chosen else ' '} {each}" for each in names))
        elif name in names:
            operator_state.change(recipe=name)
        else:
            raise PicklineError(f"{config} has no recipe {name}. It has {', '.join(names)}.")


def model(
    config: ConfigFile,
    file: Annotated[
        Path | None, typer.Argument(help="A detector's ONNX file. Leave it out to list those used.")
    ] = None,
    back: Annotated[bool, typer.Option("--back", help="Return to the model before.")] = False,
) -> None:
    """Switch a line to another detector, without stopping it, or back again.

    Example: pickline model line.toml wood.onnx
    """
    import hashlib

    from pickline.config.operator_state import last_model
    from pickline.files import write_whole
    from pickline.vision.model_loader import checked_detector

    with _operator_state(config) as (line, operator_state):
        models = operator_state.read().models
        if file and back:
            raise PicklineError("Give a file or --back, not both.")
        if file:
            runner = checked_detector(line, str(file))
            # A copy, so that the line's own user can read it, and nothing changes it under the line.
            stem = re.sub(r"[^A-Za-z0-9_-]", "_", file.stem)[:30]
            name = f"{stem}-{hashlib.sha256(runner.model.onnx).hexdigest()[:8]}.onnx"
            write_whole(Path(str(line.state_dir), "models", name), runner.model.onnx)
            if (weights := file.with_suffix(".safetensors")).exists():  # for a later fine-tuning
                write_whole(Path(str(line.state_dir), "models", name).with_suffix(weights.suffix), weights.read_bytes())
            operator_state.change(models=(*models[-MOST_MODELS + 1 :], name))
        elif back and not models:
            raise PicklineError(f"{line.name} uses its config's model, so there is none to go back to.")
        elif back:
            checked_detector(line, last_model(str(line.state_dir), models[:-1]))
            operator_state.change(models=models[:-1])
        print(
            "\n".join(
                f"{'*' if last else ' '} {each}"
                for each, last in _marked([line.with_detector(None).model.file, *operator_state.read().models])
            )
        )


def _marked(names: list[str]) -> list[tuple[str, bool]]:
    return [(name, number == len(names)) for number, name in enumerate(names, 1)]


@contextmanager
def _operator_state(path: Path) -> Iterator[tuple["Config", "OperatorState"]]:
    from pickline.config.effective import effective_config
    from pickline.config.operator_state import OperatorState, is_running

    line = effective_config(path)
    with closing(OperatorState(line.state_dir)) as operator_state:
        yield line, operator_state
    if not is_running(line.state_dir):
        print(f"No running line uses {line.state_dir}, so this counts from its next start.", file=sys.stderr)


def _operator() -> str:
    try:
        return f"the user {getpass.getuser()[:64]}"
    except (KeyError, OSError):  # a container's user may have no name
        return f"the user {os.getuid()}"
