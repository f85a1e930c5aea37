"""Static INT8 quantisation, with the decode left in float."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from pickline.arrays import Image
from pickline_export.gptq import is_grouped, round_filters, tapped


class _Tensors(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, name: str, tensors: Iterable[Image]) -> None:
        self._feeds = ({name: tensor} for tensor in tensors)

    def get_next(self) -> dict[str, Image] | None:
        return next(self._feeds, None)


def quantise(model: onnx.ModelProto, tensors: Iterable[Image], runtime: str, gptq: bool = False) -> onnx.ModelProto:
    """Ranges are calibrated on `tensors`. With ReLU, the result is the same for all of the CPU's runtimes.

    `gptq` is for a MobileNet or its like, whose rare large values would take most of the range. Its depthwise
    convolutions then stay in float, and its other filters are rounded by GPTQ.
    """
    options = _for_tensorrt(model.graph) if runtime == "tensorrt" else _for_cpu(model.graph, runtime)
    depthwise = [node.name for node in model.graph.node if is_grouped(node)]
    if gptq and depthwise:
        tensors = list(tensors)
        model = round_filters(model, tensors, 64 if options.get("reduce_range") else 127)
        options["op_types_to_quantize"] = ["Conv"]
        options["nodes_to_exclude"] += depthwise
        options["extra_options"] |= {"CalibMovingAverage": True, "OpTypesToExcludeOutputQuantization": ["Conv"]}
        options["extra_options"]["TensorQuantOverrides"] = _whole_pixel_range(model, tensors[0])
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "fp32.onnx")
        target = Path(folder, "int8.onnx")
        onnx.save(model, source)
        logging.disable(logging.WARNING)  # the quantiser logs each tensor that it passes over
        try:
            reader = _Tensors(model.graph.input[0].name, tensors)
            quantize_static(
                source, target, reader, QuantFormat.QDQ, per_channel=True, weight_type=QuantType.QInt8, **options
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(target)


def _whole_pixel_range(model: onnx.ModelProto, tensor: Image) -> dict[str, list[dict[str, Any]]]:
    """For the first convolution's input. An average over the pictures' ranges would cut off all black and all white."""
    name = next(node.input[0] for node in model.graph.node if node.op_type == "Conv")
    white = np.full_like(tensor, 255 if tensor.dtype == np.uint8 else 1)
    values = np.array(list(tapped(model, [name], [np.zeros_like(tensor), white])))
    return {name: [{"rmin": values.min(), "rmax": values.max()}]}


def _for_cpu(graph: onnx.GraphProto, runtime: str) -> dict[str, Any]:
    smooth = smooth_activations(graph) if runtime == "openvino" else []
    # OpenVINO cannot compile a quantised addition of such a total, which FastFCN's head has.
    totals = {node.output[0] for node in graph.node if node.op_type == "ReduceSum"}
    adding = [node.name for node in graph.node if node.op_type == "Add" and totals & set(node.input)]
    return {
        # 7-bit weights: with 8, the sums overflow on x86 processors that lack VNNI.
        "reduce_range": True,
        "activation_type": QuantType.QUInt8,
        "nodes_to_exclude": decode_nodes(graph) + smooth + adding,
        "extra_options": {"OpTypesToExcludeOutputQuantization": ["Conv"] if smooth else []},
    }


def _for_tensorrt(graph: onnx.GraphProto) -> dict[str, Any]:
    """It takes only zero points of 0 and float biases, and fuses best with Q/DQ on the convolutions' inputs alone."""
    # Signed INT8 would halve the pixels' levels, which hold the faint texture.
    first = next(node.name for node in graph.node if node.op_type == "Conv")
    return {
        "activation_type": QuantType.QInt8,
        "op_types_to_quantize": ["Conv"],
        "nodes_to_exclude": [first, *decode_nodes(graph)],
        "extra_options": {
            "ActivationSymmetric": True,
            "QuantizeBias": False,
            "OpTypesToExcludeOutputQuantization": ["Conv"],
        },
    }


def is_quantised(graph: onnx.GraphProto) -> bool:
    return any(node.op_type == "DequantizeLinear" for node in graph.node)


def decode_nodes(graph: onnx.GraphProto) -> list[str]:
    """The nodes behind the last learnt convolutions. One scale cannot serve both pixels and scores."""
    # The convolution that sums a box side's distribution has one filter, and belongs to the decode.
    filters = {tensor.name: tensor.dims[0] for tensor in graph.initializer if tensor.dims}
    feeds_learnt: set[str] = set()
    decode = []
    for node in reversed(graph.node):
        if (node.op_type == "Conv" and filters.get(node.input[1]) != 1) or feeds_learnt & set(node.output):
            feeds_learnt.update(node.input)
        else:
            decode.append(node.name)
    return decode


def smooth_activations(graph: onnx.GraphProto) -> list[str]:
    """The nodes of SiLU and hard swish. OpenVINO fuses them into a convolution only if nothing is quantised between."""
    sigmoids = {node.output[0]: node for node in graph.node if node.op_type == "Sigmoid"}
    names = [node.name for node in graph.node if node.op_type == "HardSwish"]
    for node in graph.node:
        gate = sigmoids.get(node.input[1]) if node.op_type == "Mul" else None
        if gate and gate.input[0] == node.input[0]:
            names += [gate.name, node.name]
    return names
