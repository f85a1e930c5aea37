"""The libraries that can run a model, and the choice between them."""

from collections.abc import Callable
from importlib import import_module
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import Any

import psutil

from pickline.arrays import Floats, Image
from pickline.errors import PicklineError
from pickline.jetson import is_jetson
from pickline.vision.model import Model

Network = Callable[[Image], Floats]
"""Takes the model's input tensor to its output, which stays valid until the next call."""

ON_CPU, ON_GPU = ("openvino", "onnxruntime"), ("tensorrt", "cuda")
"""Fastest first. Each has a module `pickline.vision.runtimes.on_<name>`."""
MOST_THREADS = 4
"""The networks are too small to gain from more."""
_INSTALLING = {
    "openvino": "In pickline's folder: pip install '.[openvino]'",
    "tensorrt": "On a Jetson, deploy/install.sh sets it up. Elsewhere: pip install tensorrt cuda-python",
}


def installed() -> list[str]:
    """Those for the CPU."""
    return [name for name in ON_CPU if find_spec(name)]


def installed_for_gpu() -> list[str]:
    return ["tensorrt"] * _importable("tensorrt") + ["cuda"] * any(distributions(name="onnxruntime-gpu"))


def choose(runtime: str | None) -> str:
    """A Jetson has a GPU for certain. Elsewhere one is used only when it is asked for."""
    runtime = runtime or ("tensorrt" if is_jetson() else installed()[0])
    if runtime not in ON_CPU + ON_GPU:
        raise PicklineError(f"There is no runtime {runtime!r}. Choose from {', '.join(ON_CPU + ON_GPU)}.")
    if runtime in _INSTALLING and not _importable(runtime):
        raise PicklineError(f"{runtime} is not installed. {_INSTALLING[runtime]}")
    return runtime


def model_for(name: str, runtime: str | None, precision: str | None = None) -> Model:
    """A shipped name stands for the file that suits the runtime, by default in the precision that suits it."""
    on_gpu = choose(runtime) in ON_GPU
    model = Model.load(name, precision or "fp16" if on_gpu or precision == "fp16" else None)
    if precision not in (None, model.card.precision):
        raise PicklineError(f"{model.name} is in {model.card.precision}, not {precision}. Leave the precision out.")
    return model


def default_threads(share: float = 1) -> int:
    """For a network that may have this share of the cores."""
    return min(max(int(share * len(psutil.Process().cpu_affinity())), 1), MOST_THREADS)


def compile_for(model: Model, shape: tuple[int, ...], runtime: str, threads: int) -> Network:
    """With the input's shape fixed, a runtime folds all that depends on it into constants."""
    network: Network = call_on(runtime, "load", model, shape, threads)
    return network


def call_on(runtime: str, function: str, model: Model, *arguments: Any) -> Any:
    if model.card.precision == "int8" and runtime in ON_GPU and model.card.target == "cpu":
        raise PicklineError(f"{model.name} is INT8 for a CPU. Make one with `pickline export --target tensorrt`.")
    try:
        return getattr(import_module(f"pickline.vision.runtimes.on_{runtime}"), function)(model, *arguments)
    except PicklineError:
        raise
    except ImportError as error:
        raise PicklineError(f"{runtime} cannot be loaded: {error}.\nCheck its installation.") from error
    except Exception as error:  # the runtimes' errors share no narrower base
        cause = (str(error).strip() or repr(error)).splitlines()[-1]
        raise PicklineError(f"{model.name}: {runtime} cannot run it: {cause}\nCopy it or export it again.") from error


def _importable(runtime: str) -> bool:
    return bool(find_spec(runtime) and (runtime != "tensorrt" or find_spec("cuda")))
