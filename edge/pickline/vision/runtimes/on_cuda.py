"""Runs a model on ONNX Runtime's CUDA provider."""

import numpy as np
import onnxruntime

from pickline.errors import PicklineError
from pickline.vision.model import Model
from pickline.vision.runtimes.on_onnxruntime import network_of, options_for
from pickline.vision.runtimes.selection import Network

PROVIDER = "CUDAExecutionProvider"
_REMEDY = "Install onnxruntime-gpu in place of onnxruntime, and check the driver. Or choose another runtime."


def load(model: Model, shape: tuple[int, ...], threads: int) -> Network:
    if PROVIDER not in onnxruntime.get_available_providers():
        raise PicklineError(f"A GPU was asked for, and this ONNX Runtime is built without CUDA.\n{_REMEDY}")
    session = onnxruntime.InferenceSession(model.onnx, options_for(model, shape, 1), [PROVIDER], enable_fallback=0)
    # Where the provider fails to start, ONNX Runtime only warns, and uses the CPU.
    if PROVIDER not in session.get_providers():
        raise PicklineError(f"A GPU was asked for, and ONNX Runtime cannot start CUDA.\n{_REMEDY}")
    network = network_of(session)
    network(np.zeros(shape, np.uint8 if model.takes_pixels else np.float32))  # a build for another GPU fails only here
    return network
