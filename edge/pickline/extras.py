"""Functions that the device side borrows from the training and export packages, through entry points.

Imports point from those packages to this one, so it cannot import them. Each is loaded only when it is needed.
Whole commands are added another way: see `pickline.cli.registered`.
"""

from collections.abc import Callable, Iterable
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.arrays import Box, Floats, Image
    from pickline.config.schema import Config
    from pickline.datasets.metrics.evaluate import Evaluation
    from pickline.vision.predictor import Predictor


@overload
def extra(name: Literal["embed"]) -> Callable[[Iterable["Image"]], "Floats"]: ...
@overload
def extra(name: Literal["find_faces"]) -> Callable[["Image"], list["Box"]]: ...
@overload
def extra(name: Literal["write_report"]) -> Callable[["Evaluation", "Predictor", Path], None]: ...
@overload
def extra(name: Literal["run_peer"]) -> Callable[["Config", Path | None, str], dict[str, Any]]: ...
def extra(name: str) -> Any:
    """The function that pyproject.toml registers under this name."""
    try:
        return entry_points(group="pickline.extras")[name].load()
    except ModuleNotFoundError as error:
        raise missing_library(error) from error


def missing_library(error: ModuleNotFoundError) -> PicklineError:
    return PicklineError(
        f"This command needs the training libraries, and {error.name} is not installed.\n"
        "In pickline's folder: pip install '.[train]'"
    )
