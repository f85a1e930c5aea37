"""What a photo's file says about where and how it was taken."""

import contextlib
import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image as Pillow
from PIL.ExifTags import GPS, IFD

from pickline.arrays import Floats

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Position = tuple[float, float]
"""Latitude and longitude in degrees."""
EARTH_RADIUS_M = 6_371_008.8


def position_of(path: Path) -> Position | None:
    """None without a GPS fix, and for a file that cannot be read."""
    with (
        contextlib.suppress(OSError, SyntaxError, ValueError, Pillow.DecompressionBombError),
        Pillow.open(path) as image,
    ):
        return _position_in(image.getexif())
    return None


def metres_between(a: "ArrayLike", b: "ArrayLike") -> Floats:
    """Along the great circle, for (..., 2) arrays of latitude and longitude that broadcast."""
    start, end = np.radians(a), np.radians(b)
    halves = np.sin((end - start) / 2) ** 2
    haversine = halves[..., 0] + np.cos(start[..., 0]) * np.cos(end[..., 0]) * halves[..., 1]
    return np.asarray(2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.clip(haversine, 0, 1))))


def _position_in(exif: Pillow.Exif) -> Position | None:
    gps = exif.get_ifd(IFD.GPSInfo)
    latitude = _degrees(gps.get(GPS.GPSLatitude)) * (-1 if "S" in str(gps.get(GPS.GPSLatitudeRef)) else 1)
    longitude = _degrees(gps.get(GPS.GPSLongitude)) * (-1 if "W" in str(gps.get(GPS.GPSLongitudeRef)) else 1)
    # A receiver without a fix writes zeros.
    return (latitude, longitude) if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude) else None


def _degrees(sexagesimal: object) -> float:
    parts = sexagesimal if isinstance(sexagesimal, tuple) else (sexagesimal,)
    return sum(_number(part) / 60.0**place for place, part in enumerate(parts))


def _number(value: object) -> float:
    """NaN for whatever is not a number."""
    try:
        return float(str(value))
    except ValueError:
        return math.nan
