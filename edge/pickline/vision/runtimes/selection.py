"""The libraries that can run a model, and the choice between them."""

import functools
import subprocess
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import Any

import psutil

from pickline.arrays import Floats, Image
from pickline.errors import PicklineError
from pickline.jetson import MAXN_REMEDY, find_system_package, is_jetson
from pickline.vision.model import Model

Network = Callable[[Image], Floats]
"""Takes the model's input tensor to its output, which stays valid until the next call."""

ON_CPU = ("openvino", "onnxruntime")
ON_GPU = ("tensorrt", "cuda")
"""Fastest first. Each has a module `pickline.vision.runtimes.on_<name>`."""
MOST_THREADS = 4
"""The networks are too small to gain from more."""
_INSTALLING = {
    "openvino": "In pickline's folder: pip install '.[openvino]'",
    "tensorrt": "On a Jetson: sudo apt install python3-libnvinfer. Elsewhere: pip install tensorrt cuda-python",
}
_STARTING = {
    "openvino": "import openvino; openvino.Core().get_property('CPU', 'FULL_DEVICE_NAME')",
    "onnxruntime": "import onnxruntime",
    "cuda": "import onnxruntime",
}


def installed() -> list[str]:
    """Those for the CPU that can start here."""
    return [name for name in ON_CPU if find_spec(name) and starts(name)]


def installed_for_gpu() -> list[str]:
    names = []
    if find_system_package("tensorrt") and find_spec("cuda"):
        names.append("tensorrt")
    if any(distributions(name="onnxruntime-gpu")) and starts("cuda"):
        names.append("cuda")
    return names


def starts(runtime: str) -> bool:
    """ONNX Runtime aborts on import while some of a Jetson's cores are offline, so another process tries it first."""
    return not is_jetson() or runtime not in _STARTING or _survives(_STARTING[runtime])


@functools.cache
def _survives(code: str) -> bool:
    # Some releases also abort as they exit, which does no harm.
    command = [sys.executable, "-c", f"import os, pickline; {code}; os._exit(0)"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def choose(runtime: str | None) -> str:
    """A Jetson has a GPU for certain. Elsewhere one is used only when it is asked for."""
    runtime = runtime or ("tensorrt" if is_jetson() else installed()[0])
    if runtime not in ON_CPU + ON_GPU:
        raise PicklineError(f"There is no runtime {runtime!r}. Choose from {', '.join(ON_CPU + ON_GPU)}.")
    if runtime in _INSTALLING and not find_system_package(runtime):
        raise PicklineError(f"{runtime} is not installed. {_INSTALLING[runtime]}")
    if runtime == "tensorrt" and not find_spec("cuda"):
        raise PicklineError("tensorrt needs CUDA's bindings. pip install cuda-python, in your CUDA's major version.")
    if not starts(runtime):
        raise PicklineError(f"The runtime {runtime} does not start while some cores are offline.\n{MAXN_REMEDY}")
    return runtime


def model_for(name: str, runtime: str | None, precision: str | None = None) -> Model:
    """A shipped name stands for the file that suits the runtime, by default in the precision that suits it."""
    on_gpu = choose(runtime) in ON_GPU
    for_tensorrt = on_gpu or precision == "fp16"
    model = Model.load(name, (precision or "fp16") if for_tensorrt else None)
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
    """Calls a function of the runtime's module, and puts its errors in a user's words."""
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
