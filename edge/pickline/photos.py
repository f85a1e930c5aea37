"""Picture files."""

import contextlib
import functools
import io
import logging
import re
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Image, Size
from pickline.errors import PicklineError

log = logging.getLogger(__name__)

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
_JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
_SHRUNK = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


def is_photo(path: Path) -> bool:
    """Whether the name is a picture's. Hidden files, such as macOS's `._1.jpg`, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def photos_in(path: Path) -> list[Path]:
    """A folder's pictures, with frame9 before frame10. Any other path stands for itself."""
    if not path.is_dir():
        return [path]
    photos = sorted(filter(is_photo, path.iterdir()), key=natural_order)
    if photos:
        return photos
    raise PicklineError(f"{path} holds no pictures. Give a folder of JPEG or PNG files.")


def natural_order(path: Path) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.stem.casefold())]


def read_photo(path: Path, shrink: int = 1) -> Image:
    """The picture in 8-bit BGR, turned upright as its EXIF tag says, and white where it is transparent.

    A JPEG is quicker to read with its sides shrunk by 2, 4 or 8. Other files ignore `shrink`.
    """
    try:
        data = path.read_bytes()
    except OSError as error:
        raise PicklineError(f"{path}: cannot read the picture: {error.strerror}.") from error
    return decode_photo(data, str(path), shrink)


def decode_photo(data: bytes, name: str, shrink: int = 1) -> Image:
    jpeg = data.startswith(_JPEG_START)
    with contextlib.suppress(cv2.error):  # for no bytes at all, and for too many pixels
        image = cv2.imdecode(np.frombuffer(data, np.uint8), _SHRUNK[shrink if jpeg else 1])
        if image is not None:
            return image if jpeg else _as_shown(image, data)
    raise PicklineError(f"{name}: not a picture, a damaged one, or over 250 megapixels. Save it as JPEG or PNG.")


def _as_shown(image: Image, data: bytes) -> Image:
    """OpenCV drops transparency, which brings back what an editor has erased."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    with (
        contextlib.suppress(OSError, SyntaxError, Pillow.DecompressionBombError),
        Pillow.open(io.BytesIO(data)) as file,
    ):
        if file.mode.startswith("I;16") and 0 < image.max() < 16:
            _warn_of_unused_bits()
        if file.has_transparency_data:
            alpha = np.asarray(ImageOps.exif_transpose(file).convert("RGBA").getchannel("A"))
            # Some cameras fill a fourth channel with zeros.
            if alpha.shape == image.shape[:2] and alpha.any():
                return cv2.bitwise_not(cv2.multiply(~image, cv2.merge([alpha] * 3), scale=1 / 255))
    return image


@functools.cache
def _warn_of_unused_bits() -> None:
    log.warning("A 16-bit picture uses 12 bits or fewer, and so is nearly black. Save it with its full range.")


def photo_size(path: Path) -> Size:
    """The upright size. A file that is cut short shows now, though a JPEG or PNG is not decoded for it."""
    from PIL import ExifTags
    from PIL import Image as Pillow

    try:
        with Pillow.open(path) as image:
            if image.format not in ("JPEG", "MPO", "PNG"):
                height, width = read_photo(path).shape[:2]
                return width, height
            width, height = image.size
            tags = Pillow.Exif()
            with contextlib.suppress(SyntaxError):  # OpenCV ignores broken tags too
                tags.load(image.info.get("exif", b""))
            if image.format == "PNG":
                image.verify()
            elif not _ending(path).endswith(_JPEG_END):  # a phone may append a video
                image.draft("L", (1, 1))
                image.load()
    except (OSError, SyntaxError, Pillow.DecompressionBombError) as error:
        raise PicklineError(f"{path}: cannot read the picture: {error}.") from error
    return (height, width) if tags.get(ExifTags.Base.Orientation) in (5, 6, 7, 8) else (width, height)


def _ending(path: Path) -> bytes:
    """Cameras pad a file with zeros."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 65536))
        return file.read().rstrip(b"\0")
