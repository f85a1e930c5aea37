"""Makes a model of another tool's ONNX segmenter, by adding the steps before and after it."""

import ast
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper
from pydantic import BaseModel, Field, PositiveFloat, ValidationError

from pickline.errors import PicklineError
from pickline.vision.card import METADATA_KEY, Card
from pickline.vision.model import Model

EXAMPLE = '{"classes": ["background", "wood"], "mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}'


class Notes(BaseModel, extra="forbid"):
    """What a graph does not say of itself. The mean and the deviation are of pixels from 0 to 255."""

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


def _notes_for(path: Path, metadata: dict[str, str]) -> Notes:
    file = path.with_suffix(".json")
    if "task" in metadata and not file.exists():
        names, side = ast.literal_eval(metadata["names"]), max(ast.literal_eval(metadata["imgsz"]))
        if "background" in names.values():
            return Notes(classes=list(names.values()), mean=(0, 0, 0), std=(255, 255, 255), photo_side=side)
    try:
        return Notes.model_validate_json(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        fault = "{loc}: {msg}".format(**error.errors()[0]) if isinstance(error, ValidationError) else "it is missing"
        raise PicklineError(
            f"{path} does not say what it finds. For a segmenter, that goes in {file}, and {fault}.\n"
            f"Write it like this: {EXAMPLE}"
        ) from error


def _wrapped(model: onnx.ModelProto, notes: Notes, path: Path) -> Model:
    graph, count = model.graph, len(notes.classes)
    given, result = graph.input[0].type.tensor_type, graph.output[0].type.tensor_type
    sides, outputs = ([side.dim_value for side in each.shape.dim] for each in (given, result))
    scores = result.elem_type == TensorProto.FLOAT and len(outputs) == 4 and outputs[1] != 1
    if given.elem_type != TensorProto.FLOAT or len(sides) != 4 or sides[0] > 1 or sides[1] != 3:
        raise PicklineError(f"{path} must take one picture, as float (1, 3, height, width). Export it so.")
    if len(outputs) not in (3, 4) or (scores and outputs[1] not in (0, count)):
        raise PicklineError(f"{path} must give a map of classes, or scores for the {count} that its notes name.")
    if result.elem_type == TensorProto.FLOAT and not scores:
        raise PicklineError(f"{path} gives one plane of floats. Export a plane for each class, or a map of integers.")
    order = sorted(range(count), key=lambda number: notes.classes[number].casefold() != "background")
    constants = {
        "classes": np.array(order),
        "order": np.array([2, 1, 0] if notes.channels == "rgb" else [0, 1, 2]),
        "mean": np.array(notes.mean, np.float32).reshape(3, 1, 1),
        "std": np.array(notes.std, np.float32).reshape(3, 1, 1),
        "numbers": np.array(order, np.int32).reshape(1, -1, 1, 1),
    }
    graph.initializer.extend(numpy_helper.from_array(value, f"@{name}") for name, value in constants.items())
    before = [
        ("Cast", ["@pixels"], "@floats", {"to": TensorProto.FLOAT}),
        ("Transpose", ["@floats"], "@planes", {"perm": [0, 3, 1, 2]}),
        ("Gather", ["@planes", "@order"], "@ordered", {"axis": 1}),
        ("Sub", ["@ordered", "@mean"], "@centred", {}),
        ("Div", ["@centred", "@std"], graph.input[0].name, {}),
    ]
    from_a_map = [
        ("Cast", [graph.output[0].name], "@map", {"to": TensorProto.INT32}),
        ("Equal", ["@map", "@numbers"], "@is", {}),
        ("Cast", ["@is"], "@logits", {"to": TensorProto.FLOAT}),
    ]
    after = [("Gather", [graph.output[0].name, "@classes"], "@logits", {"axis": 1})] if scores else from_a_map
    for place, steps in ((len(graph.node), after), (0, before)):
        for kind, inputs, output, more in reversed(steps):
            graph.node.insert(place, helper.make_node(kind, inputs, [output], output, **more))  # type: ignore[arg-type]
    shape: list[int | str] = [1, sides[2] or "height", sides[3] or "width", 3]
    graph.input[0].CopyFrom(helper.make_tensor_value_info("@pixels", TensorProto.UINT8, shape))
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("@logits", TensorProto.FLOAT, [1, count, "rows", "columns"]))
    card = Card(
        task="segment",
        network=path.stem,
        materials=tuple(notes.classes[number] for number in order[1:]),
        photo_side=notes.photo_side,
        mm_per_px=None,
        input_size=(sides[3], sides[2]) if all(sides[2:]) else None,
    )
    helper.set_model_props(model, {METADATA_KEY: card.model_dump_json()})
    return Model.parse(model.SerializeToString(), str(path))
