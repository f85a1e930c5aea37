"""Leaves out H.264 frames that the line does not need and that no other frame refers to."""

import re
from collections import deque
from collections.abc import Iterator

_START_CODE = re.compile(b"\0\0\1(.)", re.DOTALL)
_SLICES = range(1, 6)
"""The types of NAL unit that hold a picture's data."""


class FrameSkipper:
    """The choice of which frames to decode. Frames are given to it in the order of decoding."""

    def __init__(self) -> None:
        self.longest_gap_s = 0.0
        """Between two decoded frames. Any thread may set it."""
        self._decoded_s: deque[float] = deque(maxlen=16)

    def skips(self, time_s: float, period_s: float, is_reference: bool) -> bool:
        """The frame after this one is decoded already, or is judged in its turn."""
        earlier_s = [each for each in self._decoded_s if each < time_s]
        if not is_reference and earlier_s and time_s + period_s - max(earlier_s) <= self.longest_gap_s:
            return True
        self._decoded_s.append(time_s)
        return False


def is_reference(packet: memoryview, extradata: bytes | None) -> bool:
    """Whether other frames may be predicted from this one: its nal_ref_idc. In doubt, they may."""
    for header in _nal_headers(packet, extradata):
        if header & 0x1F in _SLICES:
            return bool(header & 0x60)
        if header & 0x1F in (7, 8):
            return True  # Parameter sets must reach the decoder.
    return True


def _nal_headers(packet: memoryview, extradata: bytes | None) -> Iterator[int]:
    """MP4 and Matroska put its length before each NAL unit, and streams put a start code."""
    if not extradata or len(extradata) < 5 or extradata[0] != 1:
        for found in _START_CODE.finditer(packet):
            yield found[1][0]
        return
    length_bytes = (extradata[4] & 3) + 1
    start = length_bytes
    while start < len(packet):
        yield packet[start]
        start += int.from_bytes(packet[start - length_bytes : start], "big") + length_bytes
