"""A lens's distortion, in OpenCV's model, and warps that take it out."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.geometry import Warp, project


@dataclass(frozen=True, slots=True)
class Lens:
    """In pixels whose corners, not centres, are at whole numbers."""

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

    def undistort(self, points: Floats) -> Floats:
        """Where a perfect lens would have shown these points. Newton's method, on `distort`."""
        ideal, step = np.array(points, np.float64), 1e-3
        for _ in range(12):
            here = self.distort(ideal)
            slopes = np.stack([self.distort(ideal + way) - here for way in step * np.eye(2)], axis=-1) / step
            ideal -= np.linalg.solve(slopes, (here - points)[..., None])[..., 0]
        return ideal

    def distort(self, points: Floats) -> Floats:
        x, y = ((points - (self.centre_x, self.centre_y)) / self.focal_px).T
        square = x * x + y * y
        radial = 1 + square * (self.k1 + square * self.k2)
        across = x * radial + 2 * self.p1 * x * y + self.p2 * (square + 2 * x * x)
        down = y * radial + 2 * self.p2 * x * y + self.p1 * (square + 2 * y * y)
        return np.asarray(np.column_stack([across, down]) * self.focal_px + (self.centre_x, self.centre_y))


class LensWarp(Warp):
    """`matrix` starts from straightened pixels."""

    def __init__(self, source: Size, matrix: Floats, size: Size, lens: Lens) -> None:
        super().__init__(source, matrix, size)
        centres = np.mgrid[: size[1], : size[0]][::-1].reshape(2, -1).T + 0.5
        self._places = lens.distort(project(np.linalg.inv(matrix), centres)).reshape(size[1], size[0], 2)
        self._maps: dict[tuple[int, ...], tuple[tuple[slice, slice], int, Image, Image]] = {}

    def _plane(self, plane: Image) -> Image:
        if plane.shape not in self._maps:
            self._maps[plane.shape] = self._maps_for(np.array(plane.shape[1::-1]))
        region, halvings, whole, fraction = self._maps[plane.shape]
        plane = plane[region]
        for _ in range(halvings):
            plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return cv2.remap(plane, whole, fraction, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def _maps_for(self, plane: Floats) -> tuple[tuple[slice, slice], int, Image, Image]:
        places = self._places / np.round(self._source / plane)
        shrink = min(np.linalg.norm(np.diff(places, axis=axis), axis=2).mean() for axis in (0, 1))
        step = 2 ** (halvings := max(0, math.floor(math.log2(shrink))))
        start = np.clip(places.min(axis=(0, 1)) // step - 1, 0, plane // step - 1).astype(int) * step
        stop = np.clip(places.max(axis=(0, 1)) // step + 2, 1, plane // step).astype(int) * step
        maps = cv2.convertMaps(((places - start) / step - 0.5).astype(np.float32), None, cv2.CV_16SC2)  # type: ignore[call-overload]
        return (slice(start[1], stop[1]), slice(start[0], stop[0])), halvings, maps[0], maps[1]
