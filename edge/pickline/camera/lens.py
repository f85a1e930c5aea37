"""A lens's distortion, in OpenCV's model, and warps that take it out."""

from dataclasses import astuple, dataclass, replace

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.geometry import Downsampler, Warp, bounds, project, shifting, size_of

UNTIL_EXACT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-4)
"""OpenCV's default of five steps leaves whole pixels of error in the corners of a wide lens."""


@dataclass(frozen=True, slots=True)
class Lens:
    """A camera's focal length, centre and distortion, in pixels whose corners, not centres, are at whole numbers."""

    focal_px: float
    centre_x: float
    centre_y: float
    k1: float
    k2: float
    p1: float
    p2: float

    @property
    def matrix(self) -> Floats:
        return np.array([[self.focal_px, 0, self.centre_x], [0, self.focal_px, self.centre_y], [0, 0, 1]])

    @property
    def coefficients(self) -> Floats:
        return np.array([self.k1, self.k2, self.p1, self.p2])

    @property
    def as_setting(self) -> list[float]:
        """As `camera.lens` has it."""
        return [round(float(each), 6) for each in astuple(self)]

    def undistort(self, points: Floats) -> Floats:
        """Where a perfect lens would have shown these (n, 2) points."""
        seen = np.asarray(points, np.float64).reshape(-1, 1, 2)
        return cv2.undistortImagePoints(seen, self.matrix, self.coefficients, None, UNTIL_EXACT).reshape(-1, 2)

    def distort(self, points: Floats) -> Floats:
        """Where this lens shows the (n, 2) points of a perfect one."""
        rays = np.column_stack([project(np.linalg.inv(self.matrix), points), np.ones(len(points))])
        return cv2.projectPoints(rays, np.zeros(3), np.zeros(3), self.matrix, self.coefficients)[0].reshape(-1, 2)

    def scaled(self, factor: float) -> "Lens":
        """The same lens, for a picture that is larger by this factor."""
        return replace(
            self, focal_px=self.focal_px * factor, centre_x=self.centre_x * factor, centre_y=self.centre_y * factor
        )

    def places(self, matrix: Floats, size: Size) -> Floats:
        """Where in the camera's picture each pixel of a warp lies. `matrix` starts from undistorted pixels."""
        from_rays = shifting(-0.5, -0.5) @ matrix @ self.matrix
        return cv2.initUndistortRectifyMap(self.matrix, self.coefficients, from_rays, np.eye(3), size, cv2.CV_32FC2)[0]


class LensWarp(Warp):
    """A warp that also takes a lens's distortion out. `matrix` starts from undistorted pixels."""

    def __init__(self, source: Size, matrix: Floats, size: Size, lens: Lens) -> None:
        super().__init__(source, matrix, size)
        self._places = lens.places(matrix, size)
        self._maps: dict[tuple[int, ...], tuple[Downsampler, Image, Image]] = {}

    def _plane(self, plane: Image) -> Image:
        if plane.shape not in self._maps:
            self._maps[plane.shape] = self._maps_for(size_of(plane))
        downsampler, whole, fraction = self._maps[plane.shape]
        return cv2.remap(downsampler(plane), whole, fraction, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def _maps_for(self, plane: Size) -> tuple[Downsampler, Image, Image]:
        places = self._places / np.round(np.divide(self._source, plane))
        shrink = min(np.linalg.norm(np.diff(places, axis=axis), axis=2).mean() for axis in (0, 1))
        downsampler = Downsampler.of(plane, tuple(bounds(places.reshape(-1, 2)).tolist()), shrink)
        maps = cv2.convertMaps(downsampler.indices(places).astype(np.float32), None, cv2.CV_16SC2)  # type: ignore[call-overload]
        return downsampler, maps[0], maps[1]
