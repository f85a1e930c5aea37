"""From a torch module to float ONNX: the only step of an export that needs torch."""

import io
import warnings

import onnx
import torch

OPSET = 17
OUTPUTS: dict[str, tuple[str, dict[int, str]]] = {
    "detect": ("detections", {2: "anchors"}),
    "segment": ("logits", {2: "rows", 3: "columns"}),
    "instances": ("detections_and_prototypes", {1: "numbers"}),
    "classify": ("chances_and_features", {}),
    "embed": ("similarities_and_embedding", {}),
}


def trace(module: torch.nn.Module, task: str, size: tuple[int, int] | None = None) -> onnx.ModelProto:
    """The module takes uint8 BGR pixels, (1, height, width, 3), of one size or at any multiple of 32 each way."""
    name, axes = OUTPUTS[task]
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's notes on Ultralytics' code are of no use to a user
        torch.onnx.export(
            module.eval(),
            (torch.zeros(1, *(size or (128, 96))[::-1], 3, dtype=torch.uint8),),
            buffer,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=[name],
            dynamic_axes=None if size else {"pixels": {1: "height", 2: "width"}, name: axes},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())
