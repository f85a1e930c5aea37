"""Picture files."""

from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Image
from pickline.errors import PicklineError

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})


def is_photo(path: Path) -> bool:
    """Whether the name is a picture's. Hidden files, such as macOS's `._1.jpg`, are not."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def read_photo(path: Path) -> Image:
    """The picture in 8-bit BGR, turned upright as its EXIF tag says."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise PicklineError(f"{path}: cannot read the picture: {error.strerror}.") from error
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if data else None
    if image is None:
        raise PicklineError(f"{path}: not a picture, or a damaged one. Save it again as JPEG or PNG.")
    return image
