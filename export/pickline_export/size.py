"""The size of a model that does not state it."""

import math

import numpy as np
import onnx

from pickline.vision.model import Model
from pickline.vision.runner import input_tensor


def size_of_graph(model: Model) -> tuple[int, float]:
    """The parameters of the convolutions, and their GFLOPs for a 640x640 picture."""
    graph = onnx.load_from_string(model.onnx)
    width, height = model.card.input_size or (640, 640)
    shape = input_tensor(model, np.zeros((height, width, 3), np.uint8)).shape
    for dimension, length in zip(graph.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        dimension.dim_value = length
    del graph.graph.value_info[:]
    inferred = onnx.shape_inference.infer_shapes(graph, data_prop=True).graph
    shapes = {each.name: [d.dim_value for d in each.type.tensor_type.shape.dim] for each in inferred.value_info}
    shapes |= {tensor.name: list(tensor.dims) for tensor in inferred.initializer}
    layers = [node for node in inferred.node if node.op_type == "Conv"]
    parameters = sum(math.prod(shapes[name]) for node in layers for name in node.input[1:])
    products = sum(math.prod(shapes[node.input[1]]) * math.prod(shapes.get(node.output[0], [])[2:]) for node in layers)
    return parameters, round(2e-9 * products * 640 * 640 / (width * height), 3)
