"""The belt's places and angles in a calibrated arm's own coordinates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pickline_bridge.messages import Pose, Vector

LEAST_UPRIGHTNESS = 0.5
"""Where the arm's z is tilted further from the belt's normal than this cosine, it does not tell up from down."""


@dataclass(frozen=True, slots=True)
class RobotFrame:
    """The belt's origin, and a millimetre along it, across it and up from it, all in an arm's coordinates."""

    origin: Vector
    along: Vector
    across: Vector
    up: Vector | None
    wrist_deg: tuple[float, float] | None
    """From the arm's own +x."""

    @classmethod
    def of(
        cls, frame: Sequence[Vector], z_up: bool = True, wrist_deg: tuple[float, float] | None = None
    ) -> "RobotFrame | None":
        """From the config's `frame`. None if that spans no plane."""
        origin, along, across = frame
        normal = np.cross(along, across)
        if not normal.any():
            return None
        normal = normal / np.linalg.norm(normal)
        if (normal[2] > 0) != z_up:
            normal = -normal
        x, y, z = (normal * math.hypot(*along)).tolist()
        return cls(origin, along, across, (x, y, z) if abs(normal[2]) >= LEAST_UPRIGHTNESS else None, wrist_deg)

    @property
    def mirrored(self) -> bool:
        """Whether the arm counts angles the other way round than the belt does."""
        return self.along[0] * self.across[1] < self.along[1] * self.across[0]

    @property
    def wrist_on_belt_deg(self) -> tuple[float, float] | None:
        if self.wrist_deg is None:
            return None
        along_deg = math.degrees(math.atan2(self.along[1], self.along[0]))
        turn = -1 if self.mirrored else 1
        least, most = sorted(turn * (angle - along_deg) for angle in self.wrist_deg)
        # Jaws that are turned by half a circle close along the same line.
        shift = 180 * math.floor((least + most) / 2 / 180)
        return round(least - shift, 1), round(most - shift, 1)

    def pose(
        self, x_mm: float, y_mm: float, heights_mm: tuple[float, float], angle_deg: float, speed_mm_s: float
    ) -> Pose:
        """`heights_mm` are those of the grasp and of the approach."""
        x, y, z = self._point(x_mm, y_mm, 0)
        grasp_mm, approach_mm = heights_mm
        return Pose(
            x=x,
            y=y,
            z=z,
            angle_deg=self._own_angle_deg(angle_deg),
            grasp=self._point(x_mm, y_mm, grasp_mm) if self.up else None,
            approach=self._point(x_mm, y_mm, approach_mm) if self.up else None,
            velocity=_rounded([speed_mm_s * each for each in self.along]),
        )

    def _point(self, x_mm: float, y_mm: float, height_mm: float) -> Vector:
        axes = zip(self.origin, self.along, self.across, self.up or (0, 0, 0), strict=True)
        return _rounded([origin + x_mm * along + y_mm * across + height_mm * up for origin, along, across, up in axes])

    def _own_angle_deg(self, belt_deg: float) -> float:
        cos = math.cos(math.radians(belt_deg))
        sin = math.sin(math.radians(belt_deg))
        x = cos * self.along[0] + sin * self.across[0]
        y = cos * self.along[1] + sin * self.across[1]
        angle_deg = math.degrees(math.atan2(y, x))
        if self.wrist_deg is None:
            return round(round(angle_deg, 1) % 180, 1)
        least, most = self.wrist_deg
        angle_deg += 180 * round(((least + most) / 2 - angle_deg) / 180)
        return min(max(round(angle_deg, 1), least), most)


def _rounded(values: list[float]) -> Vector:
    """To a tenth of a millimetre, for an arm that counts in metres."""
    return round(values[0], 4), round(values[1], 4), round(values[2], 4)
