"""From pixels to flat ground, and from there to the globe.

A point on the ground is a complex number, east + i north in metres, so that one product turns and scales it.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pickline.arrays import Floats
from pickline.geometry import turning
from pickline.survey.tags import EARTH_RADIUS_M, CameraPose, Position

Points = NDArray[Any]
LEAST_DIP_DEG = 15
"""Nearer the horizon, a degree of error moves a point by over a quarter of the camera's height."""
MOST_LIFT_M = 2
_M_IN_DEGREE = math.radians(EARTH_RADIUS_M)


def on_ground(pose: CameraPose, pixels: Floats, lift_m: float = 0) -> Points:
    """From the point under the camera, on a plane `lift_m` above the ground. NaN for a ray near the horizon."""
    yaw, pitch, roll = np.radians([pose.yaw_deg, pose.pitch_deg, pose.roll_deg])
    centred = np.column_stack([(pixels - np.divide(pose.size, 2)) / pose.focal_px, np.ones(len(pixels))])
    right, down, _ = turning(roll) @ centred.T
    ahead = math.cos(pitch) + down * math.sin(pitch)
    drop = down * math.cos(pitch) - math.sin(pitch)
    level = (right + 1j * ahead) * np.exp(-1j * yaw)
    steep = drop > abs(level) * math.tan(math.radians(LEAST_DIP_DEG))
    return np.asarray(level * ((pose.height_m - lift_m) / np.where(steep, drop, np.nan)))


def tilted(points: Points, tilt: Points | complex, height_m: Floats | float) -> Points:
    """Where the rays to the points meet the ground, once the camera has swung by abs(tilt) radians toward `tilt`."""
    angle = np.abs(tilt)
    direction = np.exp(1j * np.angle(tilt))
    aligned = points / direction
    ahead = aligned.real * np.cos(angle) + height_m * np.sin(angle)
    drop = height_m * np.cos(angle) - aligned.real * np.sin(angle)
    # The floor keeps a ray finite that a wrong tilt lifts to the horizon.
    return np.asarray(direction * (ahead + 1j * aligned.imag) * height_m / np.maximum(drop, 0.1 * height_m))


def footprint(pose: CameraPose, outline: Floats) -> Points | None:
    """A machine is about as tall as it is wide, so what the camera sees of it lies half its width above the ground."""
    flat = on_ground(pose, outline)
    if np.isnan(flat).any():
        return None
    return on_ground(pose, outline, min(extent(flat)[1] / 2, MOST_LIFT_M, pose.height_m / 4))


def field_of_view(pose: CameraPose) -> tuple[complex, float] | None:
    """The centre and radius of a circle around the ground that the photo can place, if there is any."""
    grid = np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1).T * pose.size
    points = on_ground(pose, grid)
    seen = points[~np.isnan(points)]
    return (seen.mean(), abs(seen - seen.mean()).max()) if len(seen) else None


def as_xy(points: Points) -> Floats:
    """For OpenCV."""
    return np.column_stack([points.real, points.imag]).astype(np.float32)


def extent(points: Points) -> tuple[float, float]:
    """Length and width."""
    sides = cv2.minAreaRect(as_xy(points - points[0]))[1]
    return max(sides), min(sides)


def middle(points: Points) -> complex:
    return complex(points[0] + complex(*cv2.minAreaRect(as_xy(points - points[0]))[0]))


def offset(origin: Position, position: Position) -> complex:
    east = _wrapped(position[1] - origin[1]) * math.cos(math.radians(origin[0]))
    return complex(east, position[0] - origin[0]) * _M_IN_DEGREE


def position_at(origin: Position, point: complex) -> Position:
    east = point.real / math.cos(math.radians(origin[0]))
    return origin[0] + point.imag / _M_IN_DEGREE, _wrapped(origin[1] + east / _M_IN_DEGREE)


def _wrapped(longitude: float) -> float:
    return (longitude + 180) % 360 - 180
