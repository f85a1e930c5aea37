"""Runs a model on OpenVINO's CPU plugin."""

import openvino

from pickline.arrays import Floats, Image
from pickline.vision.model import Model
from pickline.vision.runtimes.outputs import as_one_output
from pickline.vision.runtimes.selection import Network


def load(model: Model, shape: tuple[int, ...], threads: int) -> Network:
    core = openvino.Core()
    graph = core.read_model(model.onnx)
    graph.reshape(list(shape))
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        # Pinned threads cannot leave a core that the decoder or another line is using.
        "ENABLE_CPU_PINNING": False,
        # Where the CPU has BF16 that is the default, and it would round box corners by whole pixels.
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    pixels = request.get_input_tensor().data
    outputs = range(len(graph.outputs))

    def run(tensor: Image) -> Floats:
        pixels[...] = tensor
        request.infer(share_outputs=True)
        return as_one_output([request.get_output_tensor(index).data for index in outputs])

    return run
