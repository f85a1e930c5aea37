"""How far the belt has moved between two pictures.

Glare, rails and dirt on the lens stand still, and on a smooth belt they outweigh all that moves. So only
what differs between the two pictures is correlated. Shifts are in columns of a glance.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Image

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

_PADDED = cv2.getOptimalDFTSize(COLUMNS + MOST_SHIFT)
_SHIFTS = np.arange(-MOST_SHIFT, MOST_SHIFT + 1)
_OVERLAPS = COLUMNS - abs(_SHIFTS)
_USABLE = abs(_SHIFTS) >= LEAST_SHIFT


class Glance:
    """The window, small and grey."""

    def __init__(self, grey: Image) -> None:
        self._grey = grey
        # Edges across the belt. Rails and streaks, which run along it, have none.
        self._edges = cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1)
        self.faint = np.clip(self._edges, -FAINT, FAINT)

    @functools.cached_property
    def plain(self) -> Floats:
        return np.asarray(np.clip(self._edges, -PLAIN, PLAIN) - np.clip(self._edges, -2 * FAINT, 2 * FAINT))

    @functools.cached_property
    def bare(self) -> Image:
        """A mask of where no plain edge is near."""
        return cv2.erode(cv2.inRange(self._edges, -2 * FAINT, 2 * FAINT), AROUND_PLAIN)

    def changes_from(self, other: "Glance") -> Image:
        """Where something as plain as a piece has moved. Noise and a lamp's flicker do not count."""
        change = cv2.blur(cv2.subtract(self._grey, other._grey, dtype=cv2.CV_32F), (3, 3))
        return np.asarray(abs(change - cv2.mean(change)[0]) > CHANGED_LEVELS)


@dataclass(frozen=True, slots=True)
class Peak:
    shift: float
    share: float
    """Of the highest peak."""
    sure: bool
    on_grain: bool


class Comparison:
    """Two glances. Each correlation is worked out only if it is asked for."""

    def __init__(self, before: Glance, after: Glance, grain_only: bool) -> None:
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
        grain = cv2.copyTo(before, self._before.bare), cv2.copyTo(after, self._after.bare)
        return [peak for peak in _significant(*grain, on_grain=True) if peak.sure]

    @functools.cached_property
    def _faint_peaks(self) -> list[Peak]:
        return _significant(*self._faint, on_grain=False)

    @functools.cached_property
    def _faint(self) -> tuple[Floats, Floats]:
        return _moved(self._before.faint, self._after.faint)

    @functools.cached_property
    def _plain_peaks(self) -> list[Peak]:
        """Any two plain edges match at some shift, so most of those in the common view must agree."""
        before, after = _moved(self._before.plain, self._after.plain)
        if min(np.count_nonzero(before), np.count_nonzero(after)) < LEAST_PLAIN_PIXELS:
            return []
        sums = [np.concatenate([[0], np.cumsum(np.square(edges).sum(axis=0))]) for edges in (before, after)]
        starts = np.maximum(-_SHIFTS, 0), np.maximum(_SHIFTS, 0)
        energies = [total[start + _OVERLAPS] - total[start] for total, start in zip(sums, starts, strict=True)]
        floor = LEAST_PLAIN_PIXELS * (2 * FAINT) ** 2
        agreement = _correlate(before, after) / np.sqrt((energies[0] + floor) * (energies[1] + floor))
        least = np.full_like(agreement, LEAST_AGREEMENT)
        return _peaks(agreement, least, least, on_grain=False)


def _significant(before: Floats, after: Floats, on_grain: bool) -> list[Peak]:
    match = _correlate(before, after) / np.sqrt(_OVERLAPS)
    others = abs(match[_USABLE])
    noise = max(1.4826 * np.partition(others, len(others) // 2)[len(others) // 2], 1)
    # Noise lets a little of what stands still through, and that matches as well backwards as forwards.
    mirrored = np.maximum(match[::-1], 0)
    return _peaks(match, LIKELY * noise + mirrored, SURE * noise + mirrored, on_grain)


def _moved(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """The edges, less those that both pictures have in the same place."""
    change = cv2.absdiff(before, after)
    return cv2.max(cv2.min(before, change), -change), cv2.max(cv2.min(after, change), -change)


def _correlate(before: Floats, after: Floats) -> Floats:
    earlier, later = (
        cv2.dft(cv2.copyMakeBorder(edges, 0, 0, 0, _PADDED - COLUMNS, cv2.BORDER_CONSTANT), flags=cv2.DFT_ROWS)
        for edges in (before, after)
    )
    summed = cv2.reduce(cv2.mulSpectrums(later, earlier, cv2.DFT_ROWS, conjB=True), 0, cv2.REDUCE_SUM)
    return np.asarray(cv2.idft(summed, flags=cv2.DFT_ROWS | cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)[0, _SHIFTS])


def _peaks(match: Floats, least: Floats, sure: Floats, on_grain: bool) -> list[Peak]:
    inner, highest = match[1:-1], match[_USABLE].max()
    tops = _USABLE[1:-1] & (inner >= np.maximum(least[1:-1], highest / 4)) & (inner > match[:-2]) & (inner >= match[2:])
    peaks = []
    for index in np.flatnonzero(tops).tolist():
        left, top, right = match[index : index + 3].tolist()
        between = (right - left) / (4 * top - 2 * left - 2 * right)
        peaks.append(Peak(index + 1 - MOST_SHIFT + between, top / highest, bool(top >= sure[index + 1]), on_grain))
    return peaks
