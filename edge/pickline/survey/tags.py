"""What a photo's file says about where and how it was taken."""

import contextlib
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image as Pillow
from PIL.ExifTags import GPS, IFD, Base

from pickline.arrays import Floats, Size

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Position = tuple[float, float]
"""Latitude and longitude in degrees."""
EARTH_RADIUS_M = 6_371_008.8
LEAST_HEIGHT_M, MOST_HEIGHT_M = 3, 1000
_UNREADABLE = OSError, SyntaxError, ValueError, Pillow.DecompressionBombError
_XMP_NUMBER = re.compile(rb"""[<\s][\w-]{1,40}:(\w{1,40})\s*(?:=\s*["']|>)\s*([-+]?\d{1,9}(?:\.\d*)?)\s*["'<]""")
"""As an attribute or as an element."""
_ROLL_OF_UPRIGHT_DEG = {0: 0, 1: 0, 3: 180, 6: -90, 8: 90}
"""By EXIF orientation. The gimbal's angles are those of the pixels as they are stored."""
_FILM_DIAGONAL_MM = math.hypot(36, 24)
_MM_IN_UNIT: dict[float, float] = {2: 25.4, 3: 10, 4: 1}


class NotPlacedError(Exception):
    """The message says what the photo lacks."""


@dataclass(frozen=True, slots=True)
class CameraPose:
    """The camera, for the upright photo."""

    position: Position
    height_m: float
    yaw_deg: float
    """Clockwise from north."""
    pitch_deg: float
    """0 at the horizon, and -90 straight down."""
    roll_deg: float
    """Positive with the right side down."""
    focal_px: float
    size: Size


def pose_of(path: Path, size: Size, take_off_m: float = 0) -> CameraPose:
    """`size` is the upright photo's, and `take_off_m` how far above the site the drone took off."""
    try:
        with Pillow.open(path) as image:
            exif, xmp = image.getexif(), _xmp_numbers(image)
            position, focal_px = _position_in(exif), _focal_px(exif.get_ifd(IFD.Exif), xmp, size)
    except _UNREADABLE as error:
        raise NotPlacedError("its tags cannot be read") from error
    present = {
        "GPS position": position,
        "height above take-off": "RelativeAltitude" in xmp,
        "gimbal angles": {"GimbalYawDegree", "GimbalPitchDegree"} <= xmp.keys(),
        "focal length": focal_px,
    }
    if not (position and focal_px and all(present.values())):
        raise NotPlacedError("it has " + ", ".join(f"no {name}" for name, there in present.items() if not there))
    if not LEAST_HEIGHT_M <= (height_m := xmp["RelativeAltitude"] + take_off_m) <= MOST_HEIGHT_M:
        raise NotPlacedError(
            f"its height is {height_m:g} m, not {LEAST_HEIGHT_M} to {MOST_HEIGHT_M} m: see --take-off-m"
        )
    if (turn_deg := _ROLL_OF_UPRIGHT_DEG.get(exif.get(Base.Orientation, 1))) is None:
        raise NotPlacedError("it is mirrored")
    roll_deg = xmp.get("GimbalRollDegree", 0) + turn_deg
    return CameraPose(position, height_m, xmp["GimbalYawDegree"], xmp["GimbalPitchDegree"], roll_deg, focal_px, size)


def position_of(path: Path) -> Position | None:
    """None without a GPS fix, and for a file that cannot be read."""
    with contextlib.suppress(*_UNREADABLE), Pillow.open(path) as image:
        return _position_in(image.getexif())
    return None


def metres_between(a: "ArrayLike", b: "ArrayLike") -> Floats:
    """Along the great circle, for (..., 2) arrays of latitude and longitude that broadcast."""
    start, end = np.radians(a), np.radians(b)
    halves = np.sin((end - start) / 2) ** 2
    haversine = halves[..., 0] + np.cos(start[..., 0]) * np.cos(end[..., 0]) * halves[..., 1]
    return np.asarray(2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.clip(haversine, 0, 1))))


def _xmp_numbers(image: Pillow.Image) -> dict[str, float]:
    # Pillow before 11 leaves a JPEG's XMP among its segments.
    packets = [image.info.get("xmp"), *(data for _, data in getattr(image, "applist", ()) if b"xmpmeta" in data)]
    text = b" ".join(packet for packet in packets if isinstance(packet, bytes))
    return {name.decode(): float(value) for name, value in _XMP_NUMBER.findall(text)}


def _focal_px(exif: dict[int, object], xmp: dict[str, float], size: Size) -> float | None:
    """From the best source there is. Each holds for a photo that was shrunk, and none for one that was cropped."""
    long, short = max(size), min(size)
    calibrated = xmp.get("CalibratedFocalLength", 0) * long / (2 * xmp.get("CalibratedOpticalCenterX", 0) or math.nan)
    # A 16:9 photo is cut from a 4:3 sensor, to whose diagonal the equivalent refers.
    diagonal = math.hypot(long, short if long < 1.6 * short else 0.75 * long)
    equivalent = _number(exif.get(Base.FocalLengthIn35mmFilm)) * diagonal / _FILM_DIAGONAL_MM
    unit_mm = _MM_IN_UNIT.get(_number(exif.get(Base.FocalPlaneResolutionUnit, 2)), math.nan)
    stored_px = _number(exif.get(Base.FocalLength)) * _number(exif.get(Base.FocalPlaneXResolution)) / unit_mm
    on_sensor = stored_px * long / (_number(exif.get(Base.ExifImageWidth)) or math.nan)
    return next((each for each in (calibrated, equivalent, on_sensor) if 0.2 * long < each < 50 * long), None)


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
