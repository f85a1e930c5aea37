"""Rounds a graph's filters to the quantiser's levels in such a way that the errors cancel on real pictures.

This is GPTQ's method. A MobileNet has inputs of very different sizes in one layer, and plain rounding costs it points.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

from pickline.arrays import Floats, Image

PATCHES_A_PICTURE = 256
DAMPING = 0.01


def is_grouped(node: onnx.NodeProto) -> bool:
    return any(each.name == "group" and each.i > 1 for each in node.attribute)


def round_filters(model: onnx.ModelProto, tensors: Sequence[Image], levels: int) -> onnx.ModelProto:
    """A copy, in float, in which each filter is whole multiples of its largest weight over `levels`."""
    model = onnx.load_from_string(model.SerializeToString())
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    layers = [
        node
        for node in model.graph.node
        if node.op_type == "Conv"
        and len(node.input) == 3
        and set(node.input[1:]) <= set(stored)
        and not is_grouped(node)
    ]
    kernels = [tuple(stored[layer.input[1]].dims[2:]) for layer in layers]
    for layer, moments in zip(layers, _moments(model, layers, kernels, tensors), strict=True):
        filters, bias = (numpy_helper.to_array(stored[name]) for name in layer.input[1:])
        mean = moments[-1, :-1] / moments[-1, -1]
        rows = filters.reshape(len(filters), -1)
        new = rounded(rows, moments[:-1, :-1] / moments[-1, -1] - np.outer(mean, mean), levels)
        for name, values in zip(layer.input[1:], (new.reshape(filters.shape), bias + (rows - new) @ mean), strict=True):
            stored[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))
    return model


def rounded(filters: Floats, covariance: Floats, levels: int) -> Floats:
    """One input at a time, the one that varies most first. The inputs still to come make up for its error."""
    order = np.argsort(-covariance.diagonal())
    damped = covariance[np.ix_(order, order)] + (DAMPING * covariance.diagonal().mean() + 1e-12) * np.eye(len(order))
    spread = np.linalg.cholesky(np.linalg.inv(damped))
    columns = filters.T[order].astype(np.float64)
    # The largest weight stays as it is, since the quantiser takes its step from that.
    largest = abs(columns).argmax(axis=0)
    step = abs(columns).max(axis=0) / levels + 1e-30
    errors = np.zeros_like(columns)
    for index, column in enumerate(columns):
        corrected = column - spread[index, :index] @ errors[:index]
        column[:] = np.where(largest == index, column, np.clip(np.round(corrected / step), -levels, levels) * step)
        errors[index] = (corrected - column) / spread[index, index]
    return np.asarray(columns[np.argsort(order)].T)


def _moments(
    model: onnx.ModelProto, layers: list[onnx.NodeProto], kernels: list[tuple[int, ...]], tensors: Sequence[Image]
) -> list[Floats]:
    """For each layer, the sums of the products of its inputs, with a 1 as the last input."""
    sums = [np.zeros(())] * len(layers)
    rng = np.random.default_rng(0)
    for inputs in tapped(model, [layer.input[0] for layer in layers], tensors):
        for number, features in enumerate(inputs):
            margins = [(0, 0), *((side // 2,) * 2 for side in kernels[number])]
            windows = sliding_window_view(np.pad(features[0], margins), kernels[number], (1, 2))
            places = rng.permutation(windows.shape[1] * windows.shape[2])[:PATCHES_A_PICTURE]
            patches = windows[:, places // windows.shape[2], places % windows.shape[2]].swapaxes(0, 1)
            rows = np.column_stack([patches.reshape(len(places), -1), np.ones(len(places))])
            sums[number] = sums[number] + rows.T @ rows
    return sums


def tapped(model: onnx.ModelProto, names: list[str], tensors: Sequence[Image]) -> Iterator[list[Floats]]:
    """For each input, the values of these tensors inside the graph."""
    model = onnx.load_from_string(model.SerializeToString())
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in set(names))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return (session.run(names, {model.graph.input[0].name: tensor}) for tensor in tensors if names)
