"""Graphs for a strongly typed TensorRT build, in which the graph alone decides each layer's precision."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pickline_export.quantise import decode_nodes


def in_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """The learnt layers in FP16. Those that decode boxes stay in FP32: at 1024, FP16 resolves only half a pixel."""
    model = onnx.load_from_string(model.SerializeToString())
    graph = model.graph
    decode = set(decode_nodes(graph))
    learnt = [node for node in graph.node if node.name not in decode]
    # Resize takes its scales in FP32 whatever it resizes.
    read = {name for node in learnt for name in (node.input[:1] if node.op_type == "Resize" else node.input)}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in learnt if node.op_type == "Constant"}
    halved = {name for name, tensor in constants.items() if name in read and tensor.data_type == TensorProto.FLOAT}
    for name in halved:
        tensor = constants[name]
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
    for node in learnt:
        if node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT:
            node.attribute[0].i = TensorProto.FLOAT16
    _cast_at_the_borders(graph, learnt, halved)
    return model


def _cast_at_the_borders(graph: onnx.GraphProto, learnt: list[onnx.NodeProto], halved: set[str]) -> None:
    """Inserts a Cast wherever a value passes between the FP16 nodes and the rest."""
    names = {node.name for node in learnt}
    first = graph.input[0]
    float_input = first.name if first.type.tensor_type.elem_type == TensorProto.FLOAT else None
    halves = halved | {node.output[0] for node in learnt if node.op_type in ("Conv", "Gemm")}
    outputs = {each.name for each in graph.output}
    nodes: list[onnx.NodeProto] = []

    def cast(name: str, to: int) -> str:
        result = f"{name}_as_{to}_{len(nodes)}"
        nodes.append(helper.make_node("Cast", [name], [result], result, to=to))
        return result

    for node in list(graph.node):
        inside = node.name in names
        for index, name in enumerate(node.input):
            if inside and name == float_input:
                node.input[index] = cast(name, TensorProto.FLOAT16)
            elif not inside and name in halves and node.op_type != "Shape":
                node.input[index] = cast(name, TensorProto.FLOAT)
        if inside and halves & set(node.input) and node.op_type != "Shape":
            halves.update(node.output)
        nodes.append(node)
        if inside and node.output[0] in outputs:
            name = node.output[0]
            node.output[0] = f"{name}_half"
            nodes.append(helper.make_node("Cast", node.output[:1], [name], f"{name}_full", to=TensorProto.FLOAT))
    ordered = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes]
    del graph.node[:]
    del graph.value_info[:]
    graph.node.extend(ordered)


def keep_best(model: onnx.ModelProto, materials: int, count: int) -> onnx.ModelProto:
    """A detector then gives only its `count` best columns, best first, so that little is copied and searched."""
    graph = model.graph
    whole = graph.output[0].name
    constants = {
        "best/fill": np.zeros((1, 4 + materials, count), np.float32),
        "best/count": np.array([count]),
        "best/from": np.array([4]),
        "best/to": np.array([4 + materials]),
        "best/axis": np.array([1]),
        "best/flat": np.array([count]),
    }
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    newer = next(each.version for each in model.opset_import if not each.domain) >= 18
    # From opset 18, ReduceMax takes its axes as an input.
    axis_input = ["best/axis"] if newer else []
    axis_attribute = {} if newer else {"axes": [1]}
    steps = [
        # A small window has fewer anchors than that.
        ("Concat", [whole, "best/fill"], ["best/all"], {"axis": 2}),
        ("Slice", ["best/all", "best/from", "best/to", "best/axis"], ["best/scores"], {}),
        ("ReduceMax", ["best/scores", *axis_input], ["best/presence"], {"keepdims": 0, **axis_attribute}),
        ("TopK", ["best/presence", "best/count"], ["best/values", "best/ranks"], {"axis": 1}),
        ("Reshape", ["best/ranks", "best/flat"], ["best/columns"], {}),
        ("Gather", ["best/all", "best/columns"], ["candidates"], {"axis": 2}),
    ]
    graph.node.extend(helper.make_node(kind, ins, outs, outs[0], **more) for kind, ins, outs, more in steps)  # type: ignore[arg-type]
    graph.output[0].CopyFrom(helper.make_tensor_value_info("candidates", TensorProto.FLOAT, [1, 4 + materials, count]))
    return model
