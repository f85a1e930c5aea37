"""Views of a decoded video frame's buffers."""

import functools

import numpy as np
from av import VideoFrame

from pickline.arrays import Floats, Image
from pickline.camera.frame import Picture
from pickline.camera.interlacing import top_field

_PLANAR = {f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (420, 422, 444)}
_PACKED = {"yuyv422": (0, 1, 3), "uyvy422": (1, 0, 2)}
"""Where the first Y, U and V lie in each four bytes."""
_BT709 = 1
_FULL_RANGE = 2


def picture_of(frame: VideoFrame) -> Picture:
    """Of an interlaced frame it holds one field."""
    picture = _as_stored(frame)
    if frame.interlaced_frame:
        picture = top_field(picture)
    turns = round(frame.rotation / 90)
    if not turns:
        return picture
    width, height = picture.size
    planes = tuple(np.rot90(plane, turns) for plane in picture.planes)
    return Picture(planes, picture.to_bgr, (height, width) if turns % 2 else (width, height))


def _as_stored(frame: VideoFrame) -> Picture:
    """Only unusual formats, such as 10-bit video and GIFs, are converted here."""
    name = frame.format.name
    to_bgr = yuv_to_bgr(frame.colorspace == _BT709, frame.color_range == _FULL_RANGE or "j" in name)
    if name in _PLANAR:
        return Picture(tuple(_rows(frame, index) for index in range(3)), to_bgr)
    if name == "nv12":
        chroma = _rows(frame, 1, 2)
        return Picture((_rows(frame, 0), chroma[:, ::2], chroma[:, 1::2]), to_bgr)
    if name in _PACKED:
        y, u, v = _PACKED[name]
        rows = _rows(frame, 0, 2)
        return Picture((rows[:, y::2], rows[:, u::4], rows[:, v::4]), to_bgr)
    return Picture((frame.to_ndarray(format="bgr24"),))


def _rows(frame: VideoFrame, index: int, bytes_per_pixel: int = 1) -> Image:
    plane = frame.planes[index]
    rows = np.frombuffer(plane, np.uint8, plane.height * plane.line_size).reshape(plane.height, -1)  # type: ignore[call-overload]
    return np.asarray(rows[:, : plane.width * bytes_per_pixel])


@functools.cache
def yuv_to_bgr(bt709: bool, full_range: bool) -> Floats:
    red = 0.2126 if bt709 else 0.299
    blue = 0.0722 if bt709 else 0.114
    luma = np.array([blue, 1 - red - blue, red])
    to_yuv = np.array([luma, (np.eye(3)[0] - luma) / (2 - 2 * blue), (np.eye(3)[2] - luma) / (2 - 2 * red)])
    spans = (255, 255, 255) if full_range else (219, 224, 224)
    zeros = (0, 128, 128) if full_range else (16, 128, 128)
    matrix = np.linalg.inv(to_yuv) * 255 / spans
    return np.column_stack([matrix, -matrix @ zeros])
