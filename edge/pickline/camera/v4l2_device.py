"""What FFmpeg does not ask of a V4L2 device: its modes and its controls. The numbers and layouts are videodev2.h's."""

import fcntl
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pickline.arrays import Size
from pickline.camera.live import CameraFault

EXPOSURE_MODE = 0x9A0901
EXPOSURE = 0x9A0902
GAIN = 0x980913
MANUAL = 1

FORMATS = {
    b"NV12": "nv12",
    b"YU12": "yuv420p",
    b"YUYV": "yuyv422",
    b"UYVY": "uyvy422",
    b"MJPG": "mjpeg",
    b"JPEG": "mjpeg",
    b"BGR3": "bgr24",
    b"RGB3": "rgb24",
    b"H264": "h264",
}
"""The colour formats, with FFmpeg's names. The cheapest to read come first."""

_G_FMT = 4
_S_CTRL = 28
_ENUM_FRAMESIZES = 74
_ENUM_FRAMEINTERVALS = 75
_CAPTURE = 1
_DISCRETE = 1
_MOST_ENTRIES = 256


@dataclass(frozen=True, slots=True)
class Mode:
    """One way in which a camera can send its pictures."""

    pixel_format: str
    size: Size
    fps: float


class Device:
    """An open V4L2 device."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def set_control(self, control: int, value: int) -> None:
        """Raises OSError if the device refuses."""
        self._ask(_S_CTRL, "Ii", control, value)

    def size(self) -> Size | None:
        """As the device is set at present."""
        try:
            _, width, height = self._ask(_G_FMT, "I0PII192x", _CAPTURE, 0, 0)
        except OSError:
            return None
        return width, height

    def sizes(self) -> list[Size]:
        """Those of any format, where the driver lists them one by one."""
        entries = (entry for code in FORMATS for entry in self._list(_ENUM_FRAMESIZES, "I4sIII24x", code, 0, 0, 0))
        return sorted({(width, height) for _, _, kind, width, height in entries if kind == _DISCRETE})

    def modes(self, size: Size) -> list[Mode]:
        """In the order of `FORMATS`. Where the driver gives a range of rates, the fastest stands for it."""
        modes = []
        for code, name in FORMATS.items():
            for *_, seconds, frames in self._list(_ENUM_FRAMEINTERVALS, "I4sIIIII24x", code, *size, 0, 0, 0):
                if seconds and frames:
                    modes.append(Mode(name, size, frames / seconds))
        return modes

    def _list(self, request: int, layout: str, *fields: int | bytes) -> Iterator[tuple[int, ...]]:
        for index in range(_MOST_ENTRIES):
            try:
                yield self._ask(request, layout, index, *fields)
            except OSError:
                return

    def _ask(self, request: int, layout: str, *fields: int | bytes) -> tuple[int, ...]:
        data = bytearray(struct.pack(layout, *fields))
        read_and_write = 3 << 30
        fcntl.ioctl(self._file, read_and_write | len(data) << 16 | ord("V") << 8 | request, data)
        return struct.unpack(layout, data)


@contextmanager
def open_device(path: str) -> Iterator[Device]:
    try:
        file = Path(path).open("r+b", buffering=0)  # noqa: SIM115 - only the opening's errors are caught
    except OSError as error:
        raise CameraFault(f"failed: {error.strerror}") from error
    with file:
        yield Device(file)
