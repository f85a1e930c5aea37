"""The metadata and the input of an ONNX file, read without loading a runtime, which would cost 35 MB."""

from dataclasses import dataclass
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

_UINT8 = 2


@dataclass(frozen=True, slots=True)
class Header:
    metadata: dict[str, str]
    input_shape: tuple[int | str, ...]
    """A name stands for a free dimension."""
    takes_uint8: bool

    @classmethod
    def of(cls, onnx: bytes) -> "Header":
        """Raises protobuf's DecodeError, or IndexError, for what is no whole model. The numbers are onnx.proto's."""
        metadata = {_get(entry, 1).decode(): b"".join(_all(entry, 2)).decode() for entry in _all(onnx, 14)}
        tensor = _get(onnx, 7, 11, 2, 1)  # graph, input, type, tensor_type
        sides = ([*_all(side, 1), *map(bytes.decode, _all(side, 2))][0] for side in _all(_get(tensor, 2), 1))
        return cls(metadata, tuple(sides), _get(tensor, 1) == _UINT8)


def _all(message: bytes, number: int) -> list[Any]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [field.data for field in fields if field.field_number == number]


def _get(message: bytes, *path: int) -> Any:
    for number in path:
        message = _all(message, number)[0]
    return message
