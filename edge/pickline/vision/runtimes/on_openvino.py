"""Runs a model on OpenVINO's CPU plugin."""

import contextlib
import functools
from typing import Any

import numpy as np
import openvino
import openvino.opset13

from pickline.arrays import Floats, Image
from pickline.vision.model import Model
from pickline.vision.runtimes.compiled_cache import CompiledNetwork
from pickline.vision.runtimes.outputs import as_one_output
from pickline.vision.runtimes.selection import Network

SETTINGS = {
    "PERFORMANCE_HINT": "LATENCY",
    # Pinned threads cannot leave a core that the decoder or another line is using.
    "ENABLE_CPU_PINNING": False,
    # Where the CPU has BF16 that is the default, and it would round box corners by whole pixels.
    "INFERENCE_PRECISION_HINT": "f32",
}


def load(model: Model, shape: tuple[int, ...], threads: int) -> Network:
    compiled = _compiled(model, shape, SETTINGS | {"INFERENCE_NUM_THREADS": threads})
    request = compiled.create_infer_request()
    pixels = request.get_input_tensor().data
    outputs = range(len(compiled.outputs))

    def run(tensor: Image) -> Floats:
        pixels[...] = tensor
        request.infer(share_outputs=True)
        return as_one_output([request.get_output_tensor(index).data for index in outputs])

    return run


@functools.cache
def _core() -> openvino.Core:
    return openvino.Core()


def _compiled(model: Model, shape: tuple[int, ...], settings: dict[str, object]) -> openvino.CompiledModel:
    cached = CompiledNetwork(model.onnx, (openvino.__version__, shape, settings))
    blob = cached.read()
    if blob:
        # OpenVINO refuses what it compiled for another instruction set, which ONEDNN_MAX_CPU_ISA can choose.
        with contextlib.suppress(RuntimeError):
            return _core().import_model(blob, "CPU", settings)
    graph = _core().read_model(model.onnx)
    graph.reshape(list(shape))
    _keep_slices_before_gathers(graph)
    compiled = _core().compile_model(graph, "CPU", settings)
    cached.write(compiled.export_model().getvalue())
    return compiled


def _keep_slices_before_gathers(graph: Any) -> None:
    """OpenVINO optimises such a slice away and then rejects the shapes, as in YOLO26's end-to-end heads.

    A clamp that changes no value keeps the two apart.
    """
    largest = float(np.finfo(np.float16).max)
    for node in graph.get_ops():
        if node.get_type_name() == "GatherElements":
            source = node.input_value(0)
            if source.get_node().get_type_name() == "Slice" and source.get_element_type().is_real():
                clamp = openvino.opset13.clamp(source, -largest, largest)
                node.input(0).replace_source_output(clamp.output(0))
