"""A model file: pickline's own, or a stock Ultralytics export."""

import ast
import json
from dataclasses import dataclass
from pathlib import Path

from google.protobuf.message import DecodeError

from pickline.errors import PicklineError
from pickline.models import shipped_file, shipped_names
from pickline.vision.card import FORMAT, METADATA_KEY, Card
from pickline.vision.header import Header

_REMEDY = "Copy it again, or make it with `pickline export`."


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    onnx: bytes
    card: Card
    input_shape: tuple[int | str, ...]
    """A name stands for a free dimension."""
    takes_pixels: bool
    """True for uint8 BGR, channels last. False for Ultralytics' float RGB from 0 to 1, channels first."""
    gives_rows: bool
    """True for an end-to-end head's rows, False for a column for each anchor."""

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
        try:
            header = Header.of(onnx)
        except (DecodeError, IndexError, TypeError, UnicodeError) as error:
            raise PicklineError(
                f"{name}: not a whole ONNX model ({len(onnx):,} bytes): it is truncated, damaged or of another kind.\n"
                f"{_REMEDY}"
            ) from error
        metadata, shape = header.metadata, header.input_shape
        try:
            card = _own_card(metadata, name) if METADATA_KEY in metadata else _stock_card(metadata, shape, name)
        except (KeyError, ValueError, SyntaxError) as error:
            raise PicklineError(f"{name}: its metadata does not say what the model finds.\n{_REMEDY}") from error
        return cls(name, onnx, card, shape, header.takes_uint8, _gives_rows(metadata))


def _own_card(metadata: dict[str, str], name: str) -> Card:
    fields = json.loads(metadata[METADATA_KEY])
    if fields["format"] > FORMAT:
        raise PicklineError(f"{name}: model format {fields['format']} is newer than this pickline. Upgrade it.")
    return Card.model_validate(fields)


def _stock_card(metadata: dict[str, str], shape: tuple[int | str, ...], name: str) -> Card:
    if metadata["task"] != "detect":
        raise PicklineError(f"{name}: a model for the task {metadata['task']!r}. Give a detector.")
    batch, _, height, width = shape
    if isinstance(batch, int) and batch > 1:
        raise PicklineError(f"{name}: it takes {batch} pictures at a time. Export it with batch=1.")
    return Card(
        network=metadata.get("description", "Ultralytics").split(" trained on")[0],
        materials=tuple(ast.literal_eval(metadata["names"]).values()),
        photo_side=max(ast.literal_eval(metadata["imgsz"])),
        mm_per_px=None,
        input_size=(width, height) if isinstance(width, int) and isinstance(height, int) else None,
    )


def _gives_rows(metadata: dict[str, str]) -> bool:
    return metadata.get("end2end") == "True" or "'nms': True" in metadata.get("args", "")
