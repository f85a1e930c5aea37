"""What every camera hands on."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from pickline.arrays import Floats, Image, Size


class Picture:
    """Pixels as the decoder left them: views of its buffers, neither converted nor copied.

    The planes are either one BGR array, or Y, U and V. Any plane may be strided, and smaller than the picture by a
    whole factor each way, as chroma and one field of interlaced video are.
    """

    def __init__(self, planes: tuple[Image, ...], to_bgr: Floats | None = None, size: Size | None = None) -> None:
        """By default, `size` is the first plane's."""
        self._planes = planes
        self._to_bgr = to_bgr
        self.size: Size = size or (planes[0].shape[1], planes[0].shape[0])

    @property
    def planes(self) -> tuple[Image, ...]:
        return self._planes

    @property
    def to_bgr(self) -> Floats | None:
        """The 3x4 matrix that takes (Y, U, V, 1) to (B, G, R). None if the picture is in BGR."""
        return self._to_bgr

    @property
    def decoded(self) -> bool:
        """Whether the planes can be had at no cost."""
        return True


class LazyPicture(Picture):
    """A picture that is decoded when its pixels are first asked for, by whichever thread asks."""

    def __init__(self, size: Size, decode: Callable[[], Picture]) -> None:
        super().__init__((), None, size)
        self._decode: Callable[[], Picture] | None = decode
        self._lock = threading.Lock()

    @property
    def planes(self) -> tuple[Image, ...]:
        self._decode_once()
        return self._planes

    @property
    def to_bgr(self) -> Floats | None:
        self._decode_once()
        return self._to_bgr

    @property
    def decoded(self) -> bool:
        return self._decode is None

    def _decode_once(self) -> None:
        with self._lock:
            if self._decode:
                picture = self._decode()
                self._planes = picture.planes
                self._to_bgr = picture.to_bgr
                self._decode = None


@dataclass(frozen=True, slots=True)
class Frame:
    """A picture and its time."""

    picture: Picture
    time_s: float
    """Capture time: `time.monotonic()` for a live source, seconds from its first frame for a recording."""
    decoded_s: float
    """`time.monotonic()` when the source had the frame ready. Frame-to-command times start here."""
    doubt: str | None = None
    """Why the capture time cannot be trusted. Such a frame serves for counting, and no pick may rest on it."""


class CameraSettings(Protocol):
    """What may be asked of a camera. None leaves the choice to the camera or its driver."""

    @property
    def size_px(self) -> Size | None: ...

    @property
    def fps(self) -> float | None: ...

    @property
    def pixel_format(self) -> str | None: ...

    @property
    def exposure_ms(self) -> float | None: ...

    @property
    def gain(self) -> float | None: ...


class Source(Protocol):
    """A camera or a recording, open and known to deliver pictures of `size`."""

    @property
    def live(self) -> bool: ...

    @property
    def size(self) -> Size: ...

    @property
    def problem(self) -> str | None:
        """Why a live source gives no frames at present, in an operator's words."""

    def read(self, timeout_s: float) -> Frame | None:
        """A recording's next frame, or a live source's newest unread one (None after `timeout_s`).

        Capture times rise strictly. Raises EOFError at the end of a recording.
        """

    def allow_gaps(self, longest_s: float) -> None:
        """From now on, frames may be left out to save decoding, if those that remain are no further apart than this."""

    def close(self) -> None: ...
