"""How far the belt has moved between two pictures.

Glare, rails and dirt on the lens stand still, and on a smooth belt they outweigh all that moves. So only
what differs between the two pictures is correlated.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.belt.window import Window
from pickline.camera.frame import Picture

COLUMNS, ROWS = 208, 104
STRONGEST_EDGE = 5
"""Grey levels. With edges clipped, the belt's faint grain counts beside the pieces, which parallax speeds up."""
LEAST_SHIFT = 3
"""Columns. Nearer to zero, noise makes a peak of its own."""
MOST_SHIFT = COLUMNS * 6 // 10
LEAST_SIGNIFICANCE = 7.0
"""Standard deviations of the correlation at other shifts."""
RIVAL_SHARE = 0.6
"""Peaks this near the highest are as likely as it: evenly spaced pieces and cleats give several."""
CHANGED_LEVELS, CHANGED_PIXELS = 8, 8
"""Pictures differ where more pixels than this differ by more grey levels than this."""

_PADDED = cv2.getOptimalDFTSize(COLUMNS + MOST_SHIFT)
_SHIFTS = np.arange(-MOST_SHIFT, MOST_SHIFT + 1)
_EVEN_NOISE = 1 / np.sqrt(COLUMNS - abs(_SHIFTS))
_USABLE = abs(_SHIFTS) >= LEAST_SHIFT


@dataclass(frozen=True, slots=True, eq=False)
class Glance:
    """The window, small and grey."""

    grey: Image
    edges: Floats
    """Edges across the belt. Rails and streaks, which run along it, have none."""

    def same_as(self, other: "Glance") -> bool:
        """Whether nothing as plain as a piece has moved. Noise and a lamp's flicker do not count."""
        change = cv2.blur(cv2.subtract(self.grey, other.grey, dtype=cv2.CV_32F), (3, 3))
        return bool(np.count_nonzero(abs(change - change.mean()) > CHANGED_LEVELS) <= CHANGED_PIXELS)


class Motion:
    def __init__(self, window: Window) -> None:
        self._warp = window.warp_to((COLUMNS, ROWS))
        self.column_mm = window.length_mm / COLUMNS

    def glance(self, picture: Picture) -> Glance:
        grey = self._warp.grey(picture)
        slopes = cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1)
        return Glance(grey, np.clip(slopes, -STRONGEST_EDGE, STRONGEST_EDGE, out=slopes))

    def shift_mm(self, before: Glance, after: Glance, expected_mm: float) -> float | None:
        """The travel between two glances, or None if they do not show it beyond doubt."""
        match = _correlate(before.edges, after.edges)
        others = match[_USABLE]
        noise = 1.4826 * np.partition(abs(others), len(others) // 2)[len(others) // 2]
        floor = max(LEAST_SIGNIFICANCE * noise, RIVAL_SHARE * others.max(), 1.0)
        inner = match[1:-1]
        peaks = 1 + np.flatnonzero(_USABLE[1:-1] & (inner >= floor) & (inner > match[:-2]) & (inner >= match[2:]))
        if not len(peaks):
            return None
        peak = peaks[abs(_SHIFTS[peaks] * self.column_mm - expected_mm).argmin()]
        left, top, right = match[peak - 1 : peak + 2]
        return float(_SHIFTS[peak] + (right - left) / (4 * top - 2 * left - 2 * right)) * self.column_mm


def _correlate(before: Floats, after: Floats) -> Floats:
    change = cv2.absdiff(before, after)
    spectra = []
    for edges in (after, before):
        moved = cv2.max(cv2.min(edges, change), -change)
        rows = cv2.copyMakeBorder(moved, 0, 0, 0, _PADDED - COLUMNS, cv2.BORDER_CONSTANT)
        spectra.append(cv2.dft(rows, flags=cv2.DFT_ROWS))
    product = cv2.mulSpectrums(spectra[0], spectra[1], cv2.DFT_ROWS, conjB=True)
    summed = cv2.reduce(product, 0, cv2.REDUCE_SUM)
    match = cv2.idft(summed, flags=cv2.DFT_ROWS | cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)[0]
    return np.asarray(match[_SHIFTS] * _EVEN_NOISE)
