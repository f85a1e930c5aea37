"""Keeps what others publish from holding a connection up: messages of any size, at any rate."""

import math
import time
from collections.abc import Callable

LONGEST_HEADER = 5
"""An MQTT packet opens with its type, and with its length in up to four bytes of seven bits."""


class PacketCutter:
    """A filter on the bytes from a broker. It cuts each packet to a greatest length, and throws the rest away.

    MQTT 3.1.1 cannot tell a broker of a limit, and paho keeps a whole packet in memory, which may be 256 MB.
    """

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._header = b""
        self._to_keep = 0
        self._to_skip = 0
        self.kept = bytearray()

    def feed(self, data: bytes) -> None:
        data = self._header + data
        self._header = b""
        at = 0
        while at < len(data):
            if self._to_keep:
                part = data[at : at + self._to_keep]
                self.kept += part
                self._to_keep -= len(part)
                at += len(part)
            elif self._to_skip:
                skipped = min(self._to_skip, len(data) - at)
                self._to_skip -= skipped
                at += skipped
            else:
                at += self._open_packet(data[at : at + LONGEST_HEADER])

    def take(self, count: int) -> bytes:
        taken = bytes(self.kept[:count])
        del self.kept[:count]
        return taken

    def _open_packet(self, header: bytes) -> int:
        """Returns how many of the bytes it has used."""
        length = 0
        for index, byte in enumerate(header[1:]):
            length |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                self._to_keep = min(length, self._most_bytes)
                self._to_skip = length - self._to_keep
                self.kept += header[:1] + _length_bytes(self._to_keep)
                return index + 2
        if len(header) == LONGEST_HEADER:
            raise ConnectionError("this is not MQTT")
        self._header = header
        return len(header)


def _length_bytes(length: int) -> bytes:
    encoded = bytearray()
    while length >= 0x80:
        encoded.append(length & 0x7F | 0x80)
        length >>= 7
    encoded.append(length)
    return bytes(encoded)


class RateLimit:
    """A counter of events, which tells when more than `most` have come in one period."""

    def __init__(self, most: int, period_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.most = most
        self._period_s = period_s
        self._clock = clock
        self._opened_s = -math.inf
        self._exceeded_s = -math.inf
        self.count = 0
        """In the present period."""

    @property
    def exceeded(self) -> bool:
        """It stays so until a whole period has been within the limit."""
        return self._clock() - self._exceeded_s < 2 * self._period_s

    def admits(self) -> bool:
        """Counts one event, and tells whether it is within the limit."""
        now_s = self._clock()
        if now_s - self._opened_s >= self._period_s:
            self._opened_s = now_s
            self.count = 0
        self.count += 1
        if self.count > self.most:
            self._exceeded_s = now_s
        return self.count <= self.most
