"""The heights of a piece's upper surface."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pickline.arrays import Floats

TOP_QUANTILE = 0.95
"""Of the heights. The very highest may be false matches."""


@dataclass(frozen=True, eq=False)
class Relief:
    """A height map on a square grid. Its rows run along the belt, and places count from the piece's centre."""

    heights_mm: Floats
    """Above the belt. It is NaN off the piece, and where the surface was too plain to measure."""
    origin_mm: tuple[float, float]
    """The centre of the first cell."""
    cell_mm: float

    @property
    def top_mm(self) -> float:
        return float(self._ascending_mm[int(TOP_QUANTILE * len(self._ascending_mm))])

    @property
    def median_mm(self) -> float:
        return float(self._ascending_mm[len(self._ascending_mm) // 2])

    @property
    def mean_mm(self) -> float:
        return cv2.mean(self._ascending_mm)[0]

    @cached_property
    def _ascending_mm(self) -> Floats:
        return np.sort(self.heights_mm[np.isfinite(self.heights_mm)])

    def height_at(self, place_mm: tuple[float, float], radius_mm: float) -> float:
        """The median of the measured cells within the radius, or else of the few that are nearest."""
        rows, columns = self.heights_mm.shape
        along_mm = np.arange(columns, dtype=np.float32) * self.cell_mm + (self.origin_mm[0] - place_mm[0])
        across_mm = np.arange(rows, dtype=np.float32) * self.cell_mm + (self.origin_mm[1] - place_mm[1])
        squares_mm2 = along_mm**2 + across_mm[:, None] ** 2
        squares_mm2[np.isnan(self.heights_mm)] = np.inf
        reach_mm = max(radius_mm, math.sqrt(cv2.minMaxLoc(squares_mm2)[0]) + 2 * self.cell_mm)
        heights_mm = sorted(self.heights_mm[squares_mm2 <= reach_mm**2].tolist())
        return float(heights_mm[len(heights_mm) // 2])
