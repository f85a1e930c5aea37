"""Makes a model of another tool's ONNX segmenter, by adding the steps before and after it."""

import ast
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper
from pydantic import BaseModel, Field, PositiveFloat, ValidationError

from pickline.arrays import Size
from pickline.errors import PicklineError
from pickline.vision.card import METADATA_KEY, Card
from pickline.vision.model import Model

EXAMPLE = '{"classes": ["background", "wood"], "mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}'


class SegmenterNotes(BaseModel, extra="forbid"):
    """The JSON file beside another tool's segmenter. The mean and the deviation are of pixels from 0 to 255."""

    classes: Annotated[list[str], Field(min_length=2, max_length=255)]
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    channels: Literal["rgb", "bgr"] = "rgb"
    photo_side: int = Field(608, ge=64, le=4096)


def load_any(file: str | Path) -> Model:
    """pickline's own, an Ultralytics export, or any segmenter with its notes in NAME.json beside it."""
    path = Path(file)
    try:
        graph = onnx.load(path)
    except (OSError, DecodeError):
        return Model.load(file)  # a shipped name, or else this says what is wrong
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    if METADATA_KEY in metadata or metadata.get("task") not in (None, "semantic"):
        return Model.load(file)
    return _wrapped(graph, _notes_for(path, metadata), path)


def _notes_for(path: Path, metadata: dict[str, str]) -> SegmenterNotes:
    file = path.with_suffix(".json")
    if "task" in metadata and not file.exists():
        names = ast.literal_eval(metadata["names"])
        side = max(ast.literal_eval(metadata["imgsz"]))
        if "background" in names.values():
            return SegmenterNotes(classes=list(names.values()), mean=(0, 0, 0), std=(255, 255, 255), photo_side=side)
    try:
        return SegmenterNotes.model_validate_json(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        fault = "{loc}: {msg}".format(**error.errors()[0]) if isinstance(error, ValidationError) else "it is missing"
        raise PicklineError(
            f"{path} does not say what it finds. For a segmenter, that goes in {file}, and {fault}.\n"
            f"Write it like this: {EXAMPLE}"
        ) from error


def _wrapped(model: onnx.ModelProto, notes: SegmenterNotes, path: Path) -> Model:
    graph = model.graph
    size = _input_size(graph, path)
    gives_scores = _gives_scores(graph, len(notes.classes), path)
    order = sorted(range(len(notes.classes)), key=lambda number: notes.classes[number].casefold() != "background")
    _take_pixels(graph, notes, size)
    _give_logits(graph, order, gives_scores)
    card = Card(
        task="segment",
        network=path.stem,
        materials=tuple(notes.classes[number] for number in order[1:]),
        photo_side=notes.photo_side,
        mm_per_px=None,
        input_size=size if all(size) else None,
    )
    helper.set_model_props(model, {METADATA_KEY: card.model_dump_json()})
    return Model.parse(model.SerializeToString(), str(path))


def _input_size(graph: onnx.GraphProto, path: Path) -> Size:
    """A side that is free is 0."""
    tensor = graph.input[0].type.tensor_type
    sides = [side.dim_value for side in tensor.shape.dim]
    if tensor.elem_type != TensorProto.FLOAT or len(sides) != 4 or sides[0] > 1 or sides[1] != 3:
        raise PicklineError(f"{path} must take one picture, as float (1, 3, height, width). Export it so.")
    return sides[3], sides[2]


def _gives_scores(graph: onnx.GraphProto, classes: int, path: Path) -> bool:
    """True for a plane of scores for each class, and False for a map of classes."""
    tensor = graph.output[0].type.tensor_type
    sides = [side.dim_value for side in tensor.shape.dim]
    scores = tensor.elem_type == TensorProto.FLOAT and len(sides) == 4 and sides[1] != 1
    if len(sides) not in (3, 4) or (scores and sides[1] not in (0, classes)):
        raise PicklineError(f"{path} must give a map of classes, or scores for the {classes} that its notes name.")
    if tensor.elem_type == TensorProto.FLOAT and not scores:
        raise PicklineError(f"{path} gives one plane of floats. Export a plane for each class, or a map of integers.")
    return scores


def _take_pixels(graph: onnx.GraphProto, notes: SegmenterNotes, size: Size) -> None:
    _add_constant(graph, "@order", np.array([2, 1, 0] if notes.channels == "rgb" else [0, 1, 2]))
    _add_constant(graph, "@mean", np.array(notes.mean, np.float32).reshape(3, 1, 1))
    _add_constant(graph, "@std", np.array(notes.std, np.float32).reshape(3, 1, 1))
    nodes = [
        _node("Cast", ["@pixels"], "@floats", to=TensorProto.FLOAT),
        _node("Transpose", ["@floats"], "@planes", perm=[0, 3, 1, 2]),
        _node("Gather", ["@planes", "@order"], "@ordered", axis=1),
        _node("Sub", ["@ordered", "@mean"], "@centred"),
        _node("Div", ["@centred", "@std"], graph.input[0].name),
    ]
    for node in reversed(nodes):
        graph.node.insert(0, node)
    shape: list[int | str] = [1, size[1] or "height", size[0] or "width", 3]
    graph.input[0].CopyFrom(helper.make_tensor_value_info("@pixels", TensorProto.UINT8, shape))


def _give_logits(graph: onnx.GraphProto, order: list[int], gives_scores: bool) -> None:
    """A plane for each class, in this order."""
    output = graph.output[0].name
    if gives_scores:
        _add_constant(graph, "@classes", np.array(order))
        graph.node.append(_node("Gather", [output, "@classes"], "@logits", axis=1))
    else:
        _add_constant(graph, "@numbers", np.array(order, np.int32).reshape(1, -1, 1, 1))
        graph.node.append(_node("Cast", [output], "@map", to=TensorProto.INT32))
        graph.node.append(_node("Equal", ["@map", "@numbers"], "@is"))
        graph.node.append(_node("Cast", ["@is"], "@logits", to=TensorProto.FLOAT))
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("@logits", TensorProto.FLOAT, [1, len(order), "rows", "columns"]))


def _add_constant(graph: onnx.GraphProto, name: str, value: Any) -> None:
    graph.initializer.append(numpy_helper.from_array(value, name))


def _node(kind: str, inputs: list[str], output: str, **attributes: Any) -> onnx.NodeProto:
    return helper.make_node(kind, inputs, [output], output, **attributes)
