"""What the device side offers from the training and export packages, loaded only when it is called."""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any

from pickline.errors import PicklineError


def extra(name: str) -> Callable[..., Any]:
    try:
        function: Callable[..., Any] = entry_points(group="pickline.extras")[name].load()
    except ModuleNotFoundError as error:
        raise PicklineError(
            f"This command needs the training libraries, and {error.name} is not installed.\n"
            "In pickline's folder: pip install '.[train]'"
        ) from error
    return function
