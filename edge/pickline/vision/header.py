"""The metadata, input and outputs of an ONNX file, read without loading a runtime, which would cost 35 MB."""

from dataclasses import dataclass
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

TensorShape = tuple[int | str, ...]
"""A name stands for a free dimension."""

# The numbers of fields and types in onnx.proto.
_GRAPH = 7
_METADATA = 14
_INPUT = 11
_OUTPUT = 12
_TENSOR_TYPE = (2, 1)
_UINT8 = 2
_FLOAT16 = 10


@dataclass(frozen=True, slots=True)
class Header:
    """What an ONNX file says of itself, apart from its nodes and weights."""

    metadata: dict[str, str]
    input_shape: TensorShape
    output_shapes: tuple[TensorShape, ...]
    takes_uint8: bool
    takes_float16: bool

    @classmethod
    def of(cls, onnx: bytes) -> "Header":
        """Raises protobuf's DecodeError, or IndexError, for what is no whole model."""
        metadata = {_get(entry, 1).decode(): b"".join(_all(entry, 2)).decode() for entry in _all(onnx, _METADATA)}
        graph = _get(onnx, _GRAPH)
        given = _get(graph, _INPUT, *_TENSOR_TYPE)
        outputs = tuple(_shape_of(_get(output, *_TENSOR_TYPE)) for output in _all(graph, _OUTPUT))
        element = _get(given, 1)
        return cls(metadata, _shape_of(given), outputs, element == _UINT8, element == _FLOAT16)


def _shape_of(tensor: bytes) -> TensorShape:
    return tuple(_dimension(each) for each in _all(b"".join(_all(tensor, 2)), 1))


def _dimension(message: bytes) -> int | str:
    lengths: list[int] = _all(message, 1)
    return lengths[0] if lengths else b"".join(_all(message, 2)).decode()


def _all(message: bytes, number: int) -> list[Any]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [field.data for field in fields if field.field_number == number]


def _get(message: bytes, *path: int) -> Any:
    for number in path:
        message = _all(message, number)[0]
    return message
