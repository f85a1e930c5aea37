"""The libraries that can run a model, and the choice between them."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

import psutil

from pickline.arrays import Floats, Image
from pickline.errors import PicklineError
from pickline.vision.model import Model

Network = Callable[[Image], Floats]
"""Takes the model's input tensor to its output, which stays valid until the next call."""

RUNTIMES = ("openvino", "onnxruntime")
"""Fastest first, as docs/figures.md measures them. Each has a module `pickline.vision.on_<name>`."""
MOST_THREADS = 4
"""The networks are too small to gain from more."""


def installed() -> list[str]:
    return [name for name in RUNTIMES if find_spec(name)]


def choose(runtime: str | None) -> str:
    if runtime is None:
        return installed()[0]
    if runtime not in RUNTIMES:
        raise PicklineError(f"There is no runtime {runtime!r}. Choose {' or '.join(RUNTIMES)}.")
    if runtime not in installed():
        raise PicklineError(f"{runtime} is not installed. In pickline's folder: pip install '.[{runtime}]'")
    return runtime


def default_threads() -> int:
    return min(len(psutil.Process().cpu_affinity()), MOST_THREADS)


def compile_for(model: Model, shape: tuple[int, ...], runtime: str, threads: int) -> Network:
    """With the input's shape fixed, a runtime folds all that depends on it into constants."""
    module = import_module(f"pickline.vision.on_{runtime}")
    try:
        network: Network = module.load(model, shape, threads)
    except Exception as error:  # the runtimes' errors share no narrower base
        cause = str(error).strip().splitlines()[-1]
        raise PicklineError(f"{model.name}: {runtime} cannot run it: {cause}\nCopy it or export it again.") from error
    return network
