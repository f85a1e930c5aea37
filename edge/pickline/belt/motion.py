"""How far the belt has moved between two pictures.

Glare, rails and dirt on the lens stand still, and on a smooth belt they outweigh all that moves. So only
what differs between the two pictures is correlated. Shifts are in columns of a glance.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Ints

COLUMNS, ROWS = 208, 104
FAINT, PLAIN = 5, 40
"""Grey levels. Edges are clipped to FAINT, so that faint marks count. Those over twice that are plain."""
AROUND_PLAIN = np.ones((9, 17), np.uint8)
"""What lies this near a plain edge may be a piece, which parallax speeds up. The rest is the belt's grain."""
LEAST_SHIFT = 3
"""Nearer to zero, noise makes a peak of its own."""
MOST_SHIFT = COLUMNS * 6 // 10
SURE, LIKELY = 7.0, 4.5
"""Standard deviations of the correlation at other shifts. A likely peak counts only where one is expected."""
NEAR, VERY_NEAR = 6, 1.5
LEAST_PLAIN_PIXELS, LEAST_AGREEMENT = 8, 0.5
RIVAL_SHARE = 0.6
"""Peaks this near the highest are as likely as it: evenly spaced pieces and cleats give several."""
CHANGED_LEVELS = 8
CHANGED_PIXELS = 8
"""Of a glance. With no more than this, nothing has moved."""

_PADDED = cv2.getOptimalDFTSize(COLUMNS + MOST_SHIFT)
_SHIFTS = np.arange(-MOST_SHIFT, MOST_SHIFT + 1)
_OVERLAPS = COLUMNS - abs(_SHIFTS)
_EVENING = 1 / np.sqrt(_OVERLAPS, dtype=np.float32)
"""Makes the noise the same at every shift."""
_USABLE = np.flatnonzero(abs(_SHIFTS) >= LEAST_SHIFT)


class Thumbnail:
    """The window, small and grey."""

    def __init__(self, grey: Image) -> None:
        self._grey = grey
        # Edges across the belt. Rails and streaks, which run along it, have none.
        self._edges = np.zeros(grey.shape, np.int8)
        self._edges[:, 1:-1] = cv2.subtract(grey[:, 2:], grey[:, :-2], dtype=cv2.CV_8S)
        self.faint = _clipped(self._edges, FAINT)

    @functools.cached_property
    def plain(self) -> Ints:
        return np.asarray(_clipped(self._edges, PLAIN) - _clipped(self._edges, 2 * FAINT))

    @functools.cached_property
    def bare(self) -> Image:
        """A mask of where no plain edge is near: all bits set there, and none elsewhere."""
        return cv2.erode(cv2.inRange(self._edges, -2 * FAINT, 2 * FAINT), AROUND_PLAIN).view(np.int8)

    def changes_from(self, other: "Thumbnail") -> Image:
        """Where something as plain as a piece has moved. Noise and a lamp's flicker do not count."""
        sums = self._sums - other._sums
        usual, most = round(cv2.mean(sums)[0]), 9 * CHANGED_LEVELS
        return cv2.bitwise_not(cv2.inRange(sums, usual - most, usual + most))

    def differs_from(self, other: "Thumbnail") -> bool:
        return cv2.countNonZero(self.changes_from(other)) > CHANGED_PIXELS

    @functools.cached_property
    def _sums(self) -> Ints:
        return cv2.boxFilter(self._grey, cv2.CV_16S, (3, 3), normalize=False)


@dataclass(frozen=True, slots=True)
class Peak:
    shift: float
    share: float
    """Of the highest peak."""
    sure: bool
    on_grain: bool


class Comparison:
    """Two glances. Each correlation is worked out only if it is asked for."""

    def __init__(self, before: Thumbnail, after: Thumbnail, grain_only: bool) -> None:
        self._before, self._after, self._grain_only = before, after, grain_only

    def near(self, expected: float, following: bool) -> Peak | None:
        """The match, if the pictures bear out about the expected shift. Less proof does while `following` a belt."""
        reach = {True: NEAR, False: VERY_NEAR if following else 0}
        for peaks in self._levels(expected):
            if near := [peak for peak in peaks if abs(peak.shift - expected) < reach[peak.sure]]:
                return max(near, key=lambda peak: peak.share)
        return None

    def anywhere(self, expected: float) -> Peak | None:
        """The match, if the pictures show one beyond doubt. `expected` settles a tie."""
        for peaks in self._levels(expected):
            # No belt turns round from one glance to the next.
            possible = [peak for peak in peaks if abs(expected) < NEAR or peak.shift * expected > 0]
            if rivals := [peak for peak in possible if peak.sure and peak.share >= RIVAL_SHARE]:
                return min(rivals, key=lambda peak: abs(peak.shift - expected))
        return None

    def _levels(self, expected: float) -> Iterator[list[Peak]]:
        """Pictures that should hardly overlap can only match by one piece passing for another."""
        if abs(expected) < MOST_SHIFT:
            yield self._grain_peaks
            if not self._grain_only:
                yield self._faint_peaks
                yield self._plain_peaks

    @functools.cached_property
    def _grain_peaks(self) -> list[Peak]:
        before, after = self._faint
        grain = before & self._before.bare, after & self._after.bare
        return [peak for peak in _significant(*grain, on_grain=True) if peak.sure]

    @functools.cached_property
    def _faint_peaks(self) -> list[Peak]:
        return _significant(*self._faint, on_grain=False)

    @functools.cached_property
    def _faint(self) -> tuple[Ints, Ints]:
        return _moved(self._before.faint, self._after.faint)

    @functools.cached_property
    def _plain_peaks(self) -> list[Peak]:
        """Any two plain edges match at some shift, so most of those in the common view must agree."""
        before, after = _moved(self._before.plain, self._after.plain)
        if min(np.count_nonzero(before), np.count_nonzero(after)) < LEAST_PLAIN_PIXELS:
            return []
        sums = [
            np.concatenate([[0], np.cumsum(np.square(edges, dtype=np.float32).sum(axis=0))])
            for edges in (before, after)
        ]
        starts = np.maximum(-_SHIFTS, 0), np.maximum(_SHIFTS, 0)
        energies = [total[start + _OVERLAPS] - total[start] for total, start in zip(sums, starts, strict=True)]
        floor = LEAST_PLAIN_PIXELS * (2 * FAINT) ** 2
        agreement = _correlate(before, after) / np.sqrt((energies[0] + floor) * (energies[1] + floor))
        return [Peak(shift, share, True, False) for shift, share, _, _ in _tops(agreement, LEAST_AGREEMENT)]


def _significant(before: Ints, after: Ints, on_grain: bool) -> list[Peak]:
    match = _correlate(before, after) * _EVENING
    others = abs(match.take(_USABLE))
    others.partition(len(others) // 2)
    noise = max(1.4826 * others.item(len(others) // 2), 1)
    # Noise lets a little of what stands still through, and that matches as well backwards as forwards.
    return [
        Peak(shift, share, top - max(mirrored, 0) >= SURE * noise, on_grain)
        for shift, share, top, mirrored in _tops(match, LIKELY * noise)
        if top - mirrored >= LIKELY * noise
    ]


def _clipped(edges: Ints, limit: Ints | int) -> Ints:
    return cv2.max(cv2.min(edges, limit), -limit)


def _moved(before: Ints, after: Ints) -> tuple[Ints, Ints]:
    """The edges, less those that both pictures have in the same place."""
    change = abs(before - after)
    return _clipped(before, change), _clipped(after, change)


def _correlate(before: Ints, after: Ints) -> Floats:
    both = np.zeros((2 * ROWS, _PADDED), np.float32)
    both[:ROWS, :COLUMNS], both[ROWS:, :COLUMNS] = before, after
    cv2.dft(both, both, cv2.DFT_ROWS)
    product = cv2.mulSpectrums(both[ROWS:], both[:ROWS], cv2.DFT_ROWS, both[ROWS:], conjB=True)
    summed = cv2.reduce(product, 0, cv2.REDUCE_SUM)
    return cv2.dft(summed, flags=cv2.DFT_INVERSE | cv2.DFT_ROWS | cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE).take(_SHIFTS)


def _tops(match: Floats, least: float) -> Iterator[tuple[float, float, float, float]]:
    """For each peak that is this high: its shift, its share of the highest, its height, and the opposite shift's."""
    heights = match.tolist()
    highest = max(*heights[: MOST_SHIFT - LEAST_SHIFT + 1], *heights[MOST_SHIFT + LEAST_SHIFT :])
    least = max(least, highest / 4)
    for index, top in enumerate(heights[1:-1], 1):
        if top >= least and abs(index - MOST_SHIFT) >= LEAST_SHIFT:
            left, right = heights[index - 1], heights[index + 1]
            if left < top >= right:
                between = (right - left) / (4 * top - 2 * left - 2 * right)
                yield index - MOST_SHIFT + between, top / highest, top, heights[-1 - index]
