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
LEAST_HEIGHT_M = 3
MOST_HEIGHT_M = 1000
_UNREADABLE = OSError, SyntaxError, ValueError, Pillow.DecompressionBombError
_XMP_NUMBER = re.compile(rb"""[<\s][\w-]{1,40}:(\w{1,40})\s*(?:=\s*["']|>)\s*([-+]?\d{1,9}(?:\.\d*)?)\s*["'<]""")
"""As an attribute or as an element."""
_ROLL_OF_UPRIGHT_DEG = {0: 0, 1: 0, 3: 180, 6: -90, 8: 90}
"""By EXIF orientation. The gimbal's angles are those of the pixels as they are stored."""
_FILM_DIAGONAL_MM = math.hypot(36, 24)
_MM_IN_UNIT: dict[float, float] = {2: 25.4, 3: 10, 4: 1}


class NotPlacedError(Exception):
    """A photo that cannot be put on the map. The message says what it lacks."""


@dataclass(frozen=True, slots=True)
class CameraPose:
    """Where the camera was and how it pointed, for the upright photo."""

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
    has_angles: bool = True
    """If not, the angles stand for straight down with north at the top, until the overlaps tell better."""


@dataclass(frozen=True, slots=True)
class FlightHeight:
    """What the user has said about the camera's height above the ground."""

    take_off_m: float = 0
    """How far above the site the drone took off. It counts for photos that give their height above take-off."""
    above_ground_m: float | None = None
    ground_altitude_m: float | None = None
    """One of these two counts for the other photos."""

    def of_photo(self, above_take_off_m: float | None, altitude_m: float | None) -> float:
        """The camera's height, from a photo's tags."""
        if above_take_off_m is not None:
            return _checked_height(above_take_off_m + self.take_off_m, "--take-off-m")
        if self.above_ground_m is not None:
            return _checked_height(self.above_ground_m, "--height-m")
        if altitude_m is None:
            raise NotPlacedError("it has no height and no GPS altitude. Give --height-m")
        if self.ground_altitude_m is None:
            raise NotPlacedError("it has no height above the ground. Give --height-m or --ground-altitude-m")
        return _checked_height(altitude_m - self.ground_altitude_m, "--ground-altitude-m")

    def in_words(self) -> list[str]:
        sentences = []
        if self.take_off_m:
            sentences.append(f"The take-off was given as {self.take_off_m:g} m above the site.")
        if self.above_ground_m is not None:
            sentences.append(f"The flight's height was given as {self.above_ground_m:g} m.")
        if self.ground_altitude_m is not None:
            sentences.append(f"The ground's altitude was given as {self.ground_altitude_m:g} m.")
        return sentences


BY_TAGS = FlightHeight()


def pose_of(path: Path, size: Size, height: FlightHeight = BY_TAGS) -> CameraPose:
    """`size` is the upright photo's."""
    try:
        with Pillow.open(path) as image:
            exif = image.getexif()
            xmp = _xmp_numbers(image)
            position = _position_in(exif)
            altitude_m = _altitude_in(exif)
            focal_px = _focal_px(exif.get_ifd(IFD.Exif), xmp, size)
    except _UNREADABLE as error:
        raise NotPlacedError("its tags cannot be read") from error
    if not position or not focal_px:
        missing = [name for name, value in (("GPS position", position), ("focal length", focal_px)) if not value]
        raise NotPlacedError(f"it has no {' and no '.join(missing)}")
    height_m = height.of_photo(xmp.get("RelativeAltitude"), altitude_m)
    upright_deg = _ROLL_OF_UPRIGHT_DEG.get(exif.get(Base.Orientation, 1))
    if upright_deg is None:
        raise NotPlacedError("it is mirrored")
    angles = _gimbal_angles(xmp)
    if angles is None:
        return CameraPose(position, height_m, 0, -90, 0, focal_px, size, has_angles=False)
    yaw_deg, pitch_deg, roll_deg = angles
    return CameraPose(position, height_m, yaw_deg, pitch_deg, roll_deg + upright_deg, focal_px, size)


def position_of(path: Path) -> Position | None:
    """None without a GPS fix, and for a file that cannot be read."""
    with contextlib.suppress(*_UNREADABLE), Pillow.open(path) as image:
        return _position_in(image.getexif())
    return None


def metres_between(a: "ArrayLike", b: "ArrayLike") -> Floats:
    """Along the great circle, for (..., 2) arrays of latitude and longitude that broadcast."""
    start = np.radians(a)
    end = np.radians(b)
    halves = np.sin((end - start) / 2) ** 2
    haversine = halves[..., 0] + np.cos(start[..., 0]) * np.cos(end[..., 0]) * halves[..., 1]
    return np.asarray(2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.clip(haversine, 0, 1))))


def _checked_height(height_m: float, option: str) -> float:
    if not LEAST_HEIGHT_M <= height_m <= MOST_HEIGHT_M:
        allowed = f"{LEAST_HEIGHT_M} to {MOST_HEIGHT_M} m"
        raise NotPlacedError(f"its height comes to {height_m:.0f} m, and not {allowed}. Check {option}")
    return height_m


def _gimbal_angles(xmp: dict[str, float]) -> tuple[float, float, float] | None:
    """Yaw, pitch and roll."""
    if "GimbalYawDegree" not in xmp or "GimbalPitchDegree" not in xmp:
        return None
    angles = xmp["GimbalYawDegree"], xmp["GimbalPitchDegree"], xmp.get("GimbalRollDegree", 0)
    # A DJI Mini 2 writes +0.00 for all three, wherever it looks.
    return angles if any(angles) else None


def _xmp_numbers(image: Pillow.Image) -> dict[str, float]:
    # Pillow before 11 leaves a JPEG's XMP among its segments.
    packets = [image.info.get("xmp"), *(data for _, data in getattr(image, "applist", ()) if b"xmpmeta" in data)]
    text = b" ".join(packet for packet in packets if isinstance(packet, bytes))
    return {name.decode(): float(value) for name, value in _XMP_NUMBER.findall(text)}


def _focal_px(exif: dict[int, object], xmp: dict[str, float], size: Size) -> float | None:
    """From the best source there is. Each holds for a photo that was shrunk, and none for one that was cropped."""
    short, long = sorted(size)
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


def _altitude_in(exif: Pillow.Exif) -> float | None:
    gps = exif.get_ifd(IFD.GPSInfo)
    altitude_m = _number(gps.get(GPS.GPSAltitude))
    if math.isnan(altitude_m):
        return None
    is_below_sea_level = gps.get(GPS.GPSAltitudeRef) in (1, b"\x01")
    return -altitude_m if is_below_sea_level else altitude_m


def _degrees(sexagesimal: object) -> float:
    parts = sexagesimal if isinstance(sexagesimal, tuple) else (sexagesimal,)
    return sum(_number(part) / 60.0**place for place, part in enumerate(parts))


def _number(value: object) -> float:
    """NaN for whatever is not a number."""
    try:
        return float(str(value))
    except ValueError:
        return math.nan
