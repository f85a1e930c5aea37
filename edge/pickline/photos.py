"""Picture files."""

import contextlib
import re
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Image, Size
from pickline.errors import PicklineError

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})


def is_photo(path: Path) -> bool:
    """Whether the name is a picture's. Hidden files, such as macOS's `._1.jpg`, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def photos_in(path: Path) -> list[Path]:
    """A folder's pictures, with frame9 before frame10. Any other path stands for itself."""
    if not path.is_dir():
        return [path]
    if photos := sorted(filter(is_photo, path.iterdir()), key=_natural):
        return photos
    raise PicklineError(f"{path} holds no pictures. Give a folder of JPEG or PNG files.")


def _natural(path: Path) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.stem.casefold())]


def read_photo(path: Path) -> Image:
    """The picture in 8-bit BGR, turned upright as its EXIF tag says."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise PicklineError(f"{path}: cannot read the picture: {error.strerror}.") from error
    return decode_photo(data, str(path))


def decode_photo(data: bytes, name: str) -> Image:
    with contextlib.suppress(cv2.error):  # for no bytes at all, and for too many pixels
        if (image := cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)) is not None:
            return image
    raise PicklineError(f"{name}: not a picture, a damaged one, or over 250 megapixels. Save it as JPEG or PNG.")


def photo_size(path: Path) -> Size:
    """The upright size. The file is read to its end, at a fraction of the cost, so that damage shows now."""
    from PIL import ExifTags
    from PIL import Image as Pillow

    try:
        with Pillow.open(path) as image:
            (width, height), turned = image.size, image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            image.draft("L", (1, 1))
            image.load()
    except (OSError, SyntaxError, Pillow.DecompressionBombError) as error:
        raise PicklineError(f"{path}: cannot read the picture: {error}.") from error
    return (height, width) if turned else (width, height)
