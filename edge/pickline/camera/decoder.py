"""From a stream's packets to pictures, decoding no more than is used."""

import functools
import threading
from typing import Any

import av
import numpy as np

from pickline.arrays import Size
from pickline.camera.frame import LazyPicture, Picture
from pickline.camera.pixels import picture_of
from pickline.camera.skipping import FrameSkipper, is_reference

_START_OF_FRAME = (0xC0, 0xC1, 0xC2)
_START_OF_SCAN = b"\xff\xda"
_END_OF_IMAGE = b"\xff\xd9"

Stamped = tuple[Picture, float | None]
"""A picture and its timestamp."""


class Decoder:
    """The decoder of one video stream. Its pictures stay valid after the stream has closed."""

    def __init__(self, stream: av.VideoStream, skipper: FrameSkipper) -> None:
        self._context = stream.codec_context
        self._codec = self._context.name
        self._extradata = self._context.extradata
        self._time_base = float(stream.time_base or 0)
        self._skipper = skipper
        self._lock = threading.Lock()
        self._latest_jpeg = b""
        self._latest: Picture | None = None
        self._jpegs_have_ends = False

    def pictures(self, packet: "av.Packet[Any]") -> list[Stamped]:
        """Those that this packet completes. An empty packet ends the stream. Raises FFmpeg's errors."""
        if self._codec == "mjpeg":
            picture = self._jpeg(bytes(packet))
            return [(picture, self._seconds(packet.pts))] if picture else []
        if self._skips(packet):
            return []
        frames = self._context.decode(packet)
        return [(picture_of(frame), self._seconds(frame.pts)) for frame in frames if not frame.is_corrupt]

    def _seconds(self, ticks: int | None) -> float | None:
        return None if ticks is None else ticks * self._time_base

    def _skips(self, packet: "av.Packet[Any]") -> bool:
        if self._codec != "h264" or not self._skipper.longest_gap_s or packet.pts is None or not packet.duration:
            return False
        reference = is_reference(memoryview(packet), self._extradata)
        return self._skipper.skips(packet.pts * self._time_base, packet.duration * self._time_base, reference)

    def _jpeg(self, jpeg: bytes) -> Picture | None:
        """None if it was cut short, as on a busy USB bus. A repeat of the one before is the same picture."""
        scan = jpeg.find(_START_OF_SCAN)
        # Some cameras never write the end marker, and some pad their frames after it.
        has_end = jpeg.rfind(_END_OF_IMAGE) > scan
        if scan < 0 or (self._jpegs_have_ends and not has_end):
            return None
        self._jpegs_have_ends = has_end
        latest = self._latest
        if latest and jpeg == self._latest_jpeg:
            return latest
        header = _frame_header(jpeg)
        if latest and header and header == _frame_header(self._latest_jpeg):
            picture: Picture = LazyPicture(latest.size, functools.partial(self._decode_or_black, jpeg, latest.size))
        else:
            picture = self._decode(jpeg)
        self._latest_jpeg = jpeg
        self._latest = picture
        return picture

    def _decode(self, jpeg: bytes) -> Picture:
        # FFmpeg reads a little past a packet's end, and pads only the packets that it allocates.
        packet = av.Packet(len(jpeg))
        packet.update(jpeg)
        with self._lock:
            frames = self._context.decode(packet)
        if not frames:
            raise av.InvalidDataError(0, "a frame holds no picture")
        return picture_of(frames[0])

    def _decode_or_black(self, jpeg: bytes, size: Size) -> Picture:
        """It is too late to leave the frame out, and the line takes no reading from a black one."""
        try:
            return self._decode(jpeg)
        except av.FFmpegError:
            return Picture((np.zeros((size[1], size[0], 3), np.uint8),))


def _frame_header(jpeg: bytes) -> bytes | None:
    """The bytes that give a JPEG's depth and size."""
    start = 2
    while start + 9 <= len(jpeg) and jpeg[start] == 0xFF:
        if jpeg[start + 1] in _START_OF_FRAME:
            return jpeg[start + 4 : start + 9]
        start += 2 + int.from_bytes(jpeg[start + 2 : start + 4], "big")
    return None
