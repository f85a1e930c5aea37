"""The stretch of belt that the camera sees."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Size
from pickline.camera.lens import Lens, LensWarp
from pickline.geometry import Warp, project, scaling

USUAL_LENGTH_MM = 800
"""The longest window for which the tolerances of the belt's position hold as they are written."""


@dataclass(frozen=True)
class Window:
    """The rectangle of belt that is watched. x runs with the belt from the upstream edge, and y across it."""

    corners_px: Sequence[tuple[float, float]]
    """Upstream y=0, upstream y=width, downstream y=width, downstream y=0."""
    length_mm: float
    width_mm: float
    picture_size: Size
    lens: Lens | None = None

    @property
    def size_mm(self) -> tuple[float, float]:
        return self.length_mm, self.width_mm

    @property
    def tolerance_scale(self) -> float:
        """The picture of a longer window shows the travel less finely, so the tolerances grow by this factor."""
        return max(self.length_mm / USUAL_LENGTH_MM, 1)

    @functools.cached_property
    def to_mm(self) -> Floats:
        """The matrix from the picture's pixels, undistorted if there is a lens, to the belt's millimetres."""
        belt = np.array([[0, 0], [0, 1], [1, 1], [1, 0]], np.float32)
        corners = self.lens.undistort(np.array(self.corners_px)) if self.lens else np.array(self.corners_px)
        return scaling(*self.size_mm) @ cv2.getPerspectiveTransform(corners.astype(np.float32), belt)

    @property
    def below_camera_mm(self) -> Floats:
        """The camera is taken to look straight down, at the middle of its picture."""
        return np.asarray(project(self.to_mm, np.array([self.picture_size]) / 2)[0])

    def warp_to(self, size: Size) -> Warp:
        """Warps the window into a picture whose x runs with the belt."""
        return self.warp_by(scaling(size[0] / self.length_mm, size[1] / self.width_mm), size)

    def warp_by(self, from_mm: Floats, size: Size) -> Warp:
        """`from_mm` takes the belt's millimetres to the result's pixels."""
        source = self.picture_size
        matrix = from_mm @ self.to_mm
        return LensWarp(source, matrix, size, self.lens) if self.lens else Warp(source, matrix, size)
