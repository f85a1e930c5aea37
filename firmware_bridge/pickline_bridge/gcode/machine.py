"""What is known of a G-code machine: its layout from the config, and its limits from its firmware."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Point = NDArray[np.float64]
"""x, y and z in the machine's millimetres. z points up."""


@dataclass(frozen=True, slots=True)
class MachineLayout:
    """The layout of a machine, and the timing of its gripper."""

    bins: Mapping[int, tuple[float, float]]
    travel_z_mm: float
    """A height at which the gripper, with a piece in it, clears all that is on the belt."""
    limits_mm: tuple[tuple[float, float], tuple[float, float], tuple[float, float]]
    """The least and the most of each axis."""
    grip_s: float = 0.1
    release_s: float = 0.1
    grip_pin: int | None = None
    """Marlin's output for the gripper."""

    def bin_point(self, number: int) -> Point:
        return np.array([*self.bins[number], self.travel_z_mm])

    def holds(self, point: Point) -> bool:
        return all(least <= value <= most for value, (least, most) in zip(point, self.limits_mm, strict=True))


@dataclass(frozen=True, slots=True)
class MotionLimits:
    """The settings by which a firmware plans its moves."""

    speeds_mm_s: tuple[float, ...]
    accelerations_mm_s2: tuple[float, ...]
    """Of x, y and z."""
    junction_deviation_mm: float | None = None
    jerk_mm_s: float = 0
    """Marlin's older rule for corners: the most by which an axis may change its speed at once."""
    most_acceleration_mm_s2: float = math.inf
    """Along the path."""

    def speed_along(self, direction: Point) -> float:
        return _limit_along(self.speeds_mm_s, direction)

    def acceleration_along(self, direction: Point) -> float:
        return min(_limit_along(self.accelerations_mm_s2, direction), self.most_acceleration_mm_s2)

    @property
    def least_acceleration_mm_s2(self) -> float:
        return min(*self.accelerations_mm_s2, self.most_acceleration_mm_s2)

    def sharpest_turn_rad(self, speed_mm_s: float) -> float:
        """The sharpest corner for which the firmware does not slow down from this speed."""
        if self.junction_deviation_mm is None:
            return self.jerk_mm_s / speed_mm_s
        allowance = self.least_acceleration_mm_s2 * self.junction_deviation_mm
        return 2 * math.acos(speed_mm_s**2 / (speed_mm_s**2 + allowance))


def _limit_along(limits: tuple[float, ...], direction: Point) -> float:
    """The axis that reaches its own limit first sets that of the move."""
    shares = np.abs(direction) / np.linalg.norm(direction)
    return float(1 / max(shares / limits))
