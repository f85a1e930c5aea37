"""From a torch module to float ONNX: the only step of an export that needs torch."""

import io
import warnings

import onnx
import torch

OPSET = 17
OUTPUTS = {"detect": ("detections", {2: "anchors"}), "segment": ("logits", {2: "rows", 3: "columns"})}


def trace(module: torch.nn.Module, task: str) -> onnx.ModelProto:
    """The module takes uint8 BGR pixels, (1, height, width, 3), at any multiple of 32 each way."""
    name, axes = OUTPUTS[task]
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's notes on Ultralytics' code are of no use to a user
        torch.onnx.export(
            module.eval(),
            (torch.zeros(1, 96, 128, 3, dtype=torch.uint8),),
            buffer,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=[name],
            dynamic_axes={"pixels": {1: "height", 2: "width"}, name: axes},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())
