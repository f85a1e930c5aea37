"""Packets on a byte stream: a zero, COBS(kind, number, body, CRC-16), a zero."""

import binascii
import struct
from dataclasses import dataclass

from cobs import cobs

LONGEST_FRAME = 192
"""Room for a complete pick. Every other frame fits in 160 bytes."""
_HEAD = struct.Struct("<BH")


@dataclass(frozen=True, slots=True)
class Packet:
    """What one frame holds."""

    kind: int
    number: int
    body: bytes = b""

    @property
    def size(self) -> int:
        """In bytes on the wire."""
        return _HEAD.size + len(self.body) + 5

    def framed(self) -> bytes:
        """The leading zero ends whatever garbage or half frame came before."""
        data = _HEAD.pack(self.kind, self.number) + self.body
        return b"\0" + bytes(cobs.encode(data + _crc(data))) + b"\0"


class Deframer:
    """A parser that takes bytes in any portions, and gives the packets that are whole and undamaged."""

    def __init__(self) -> None:
        self._partial = b""
        self.damaged = False
        """Whether the last portion held anything that could be no packet."""

    def feed(self, data: bytes) -> list[Packet]:
        *frames, rest = (self._partial + data).split(b"\0")
        self._partial = rest[: LONGEST_FRAME + 1]
        packets = [_unframe(frame) for frame in frames if frame]
        self.damaged = None in packets or len(rest) > LONGEST_FRAME
        return [packet for packet in packets if packet]


def _unframe(frame: bytes) -> Packet | None:
    try:
        data = cobs.decode(frame) if len(frame) <= LONGEST_FRAME else b""
    except cobs.DecodeError:
        return None
    if len(data) < _HEAD.size + 2 or _crc(data[:-2]) != data[-2:]:
        return None
    kind, number = _HEAD.unpack_from(data)
    return Packet(kind, number, data[_HEAD.size : -2])


def _crc(data: bytes) -> bytes:
    return binascii.crc_hqx(data, 0xFFFF).to_bytes(2, "little")
