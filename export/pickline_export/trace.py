"""From a torch module to float ONNX: the only step of an export that needs torch."""

import io
import warnings

import onnx
import torch

from pickline_export.tasks import EXPORT_TASKS

OPSET = 17


def trace(module: torch.nn.Module, task: str, size: tuple[int, int] | None = None) -> onnx.ModelProto:
    """The module takes uint8 BGR pixels, (1, height, width, 3), of one size or at any multiple of 32 each way."""
    output = EXPORT_TASKS[task].output
    free_axes = {"pixels": {1: "height", 2: "width"}, output: EXPORT_TASKS[task].free_axes}
    width, height = size or (128, 96)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's notes on Ultralytics' code are of no use to a user
        torch.onnx.export(
            module.eval(),
            (torch.zeros(1, height, width, 3, dtype=torch.uint8),),
            buffer,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=[output],
            dynamic_axes=None if size else free_axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())
