"""The heights of a piece's upper surface."""

from dataclasses import dataclass
from functools import cached_property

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
        return float(self._ascending_mm.mean())

    @cached_property
    def _ascending_mm(self) -> Floats:
        return np.sort(self.heights_mm[np.isfinite(self.heights_mm)])

    def height_at(self, place_mm: tuple[float, float], radius_mm: float) -> float:
        """The median of the measured cells within the radius, or else of the few that are nearest."""
        rows, columns = np.nonzero(np.isfinite(self.heights_mm))
        along_mm = self.origin_mm[0] + columns * self.cell_mm - place_mm[0]
        across_mm = self.origin_mm[1] + rows * self.cell_mm - place_mm[1]
        distances_mm = np.hypot(along_mm, across_mm)
        near = distances_mm <= max(radius_mm, distances_mm.min() + 2 * self.cell_mm)
        heights_mm = np.sort(self.heights_mm[rows[near], columns[near]])
        return float(heights_mm[len(heights_mm) // 2])
