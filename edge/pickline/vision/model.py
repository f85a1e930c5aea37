"""A model file: pickline's own, or a stock Ultralytics export."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from google.protobuf.message import DecodeError

from pickline.errors import PicklineError
from pickline.models import shipped_file, shipped_names
from pickline.vision.card import FORMAT, METADATA_KEY, Card
from pickline.vision.header import Header, TensorShape
from pickline.vision.prototypes import InstanceHead, PrototypeHead
from pickline.vision.ultralytics_files import UltralyticsFile

_REMEDY = "Copy it again, or make it with `pickline export`."


@dataclass(frozen=True, slots=True)
class Model:
    """An ONNX file in memory, with all that is needed to feed it and to read its output."""

    name: str
    onnx: bytes
    card: Card
    input_shape: TensorShape
    takes_pixels: bool
    """True for uint8 BGR, channels last. False for Ultralytics' float RGB from 0 to 1, channels first."""
    gives_rows: bool = False
    """True for an end-to-end head's rows, False for a column for each anchor."""
    instance_head: InstanceHead = field(default_factory=PrototypeHead)
    """Reads the output, if this is an instance model."""

    @classmethod
    def load(cls, name_or_file: str | Path, for_tensorrt: str | None = None) -> "Model":
        """`for_tensorrt` is a precision, and chooses that form of a shipped model."""
        path = Path(name_or_file)
        if name_or_file in shipped_names():
            path = shipped_file(str(name_or_file), for_tensorrt)
        try:
            return cls.parse(path.read_bytes(), str(path))
        except OSError as error:
            raise PicklineError(
                f"{path}: cannot read the model: {error.strerror}.\n"
                f"Give an ONNX file, or a shipped model: {', '.join(shipped_names())}."
            ) from error

    @classmethod
    def parse(cls, onnx: bytes, name: str) -> "Model":
        if name.endswith(".pt") and onnx.startswith(b"PK"):
            raise PicklineError(f"{name} holds PyTorch weights. Export them: yolo export model={name} format=onnx")
        try:
            header = Header.of(onnx)
        except (DecodeError, IndexError, TypeError, UnicodeError) as error:
            raise PicklineError(
                f"{name}: not a whole ONNX model ({len(onnx):,} bytes): it is truncated, damaged or of another kind.\n"
                f"{_REMEDY}"
            ) from error
        try:
            return cls._described(onnx, name, header)
        except (KeyError, IndexError, ValueError, TypeError, AttributeError, SyntaxError, RecursionError) as error:
            raise PicklineError(f"{name}: its metadata does not say what the model finds.\n{_REMEDY}") from error

    @classmethod
    def _described(cls, onnx: bytes, name: str, header: Header) -> "Model":
        """An Ultralytics file that has been through `pickline export` has both kinds of metadata."""
        card = _own_card(header.metadata[METADATA_KEY], name) if METADATA_KEY in header.metadata else None
        if card and "task" not in header.metadata:
            return cls(name, onnx, card, header.input_shape, header.takes_uint8)
        stock = UltralyticsFile.of(header, name)
        model = cls(name, onnx, card or stock.card(), header.input_shape, header.takes_uint8, stock.gives_rows)
        return replace(model, instance_head=stock.instance_head()) if model.card.task == "instances" else model


def _own_card(text: str, name: str) -> Card:
    fields = json.loads(text)
    if fields["format"] > FORMAT:
        raise PicklineError(f"{name}: model format {fields['format']} is newer than this pickline. Upgrade it.")
    return Card.model_validate(fields)
