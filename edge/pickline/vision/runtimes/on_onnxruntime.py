"""Runs a model on ONNX Runtime's CPU provider."""

from typing import Any

import numpy as np
import onnxruntime

from pickline.arrays import Floats, Image
from pickline.vision.model import Model
from pickline.vision.runtimes.outputs import as_one_output
from pickline.vision.runtimes.selection import Network


def load(model: Model, shape: tuple[int, ...], threads: int) -> Network:
    options = options_for(model, shape, threads)
    # On x86, signed INT8 graphs otherwise run float convolutions.
    options.add_session_config_entry("session.qdqisint8allowed", "1")
    if model.card.target == "tensorrt" and model.card.precision == "int8":
        # Its 8-bit weights would overflow the integer kernels of a processor without VNNI.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    return network_of(onnxruntime.InferenceSession(model.onnx, options, ["CPUExecutionProvider"]))


def options_for(model: Model, shape: tuple[int, ...], threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Workers may spin between the layers of one look, but not while they wait for the next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    for dimension, length in zip(model.input_shape, shape, strict=True):
        if dimension and isinstance(dimension, str):
            options.add_free_dimension_override_by_name(dimension, length)
    return options


def network_of(session: Any) -> Network:
    given = session.get_inputs()[0]
    name = given.name
    takes_float16 = given.type == "tensor(float16)"

    def run(tensor: Image) -> Floats:
        return as_one_output(session.run(None, {name: tensor.astype(np.float16) if takes_float16 else tensor}))

    return run
