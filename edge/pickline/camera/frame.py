"""What every camera hands on."""

from dataclasses import dataclass
from typing import Protocol

from pickline.arrays import Floats, Image, Size


@dataclass(frozen=True, slots=True)
class Picture:
    """Pixels as the decoder left them: views of its buffers, neither converted nor copied.

    Either one BGR array, or the Y, U and V planes. Chroma planes may be smaller than Y, and any plane
    may be strided. `to_bgr` is then the 3x4 matrix that takes (Y, U, V, 1) to (B, G, R).
    """

    planes: tuple[Image, ...]
    to_bgr: Floats | None = None

    @property
    def size(self) -> Size:
        height, width = self.planes[0].shape[:2]
        return width, height


@dataclass(frozen=True, slots=True)
class Frame:
    picture: Picture
    time_s: float
    """Capture time: `time.monotonic()` for a live source, seconds from its first frame for a recording."""
    decoded_s: float
    """`time.monotonic()` when decoding ended. Frame-to-command times start here."""


class CameraSettings(Protocol):
    """What may be asked of a camera. None leaves it as it is."""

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

    def close(self) -> None: ...
