"""How far the belt has moved between two pictures.

Glare, rails and dirt on the lens stand still, and on a smooth belt they outweigh all that moves. So only
what differs between the two pictures is correlated. Shifts are in columns of a thumbnail.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pickline.arrays import Floats, Ints
from pickline.belt.thumbnail import COLUMNS, FAINT, ROWS, Thumbnail, clipped

LEAST_SHIFT = 3
"""Nearer to zero, noise makes a peak of its own."""
MOST_SHIFT = COLUMNS * 6 // 10
SURE, LIKELY = 7.0, 4.5
"""Standard deviations of the correlation at other shifts. A likely peak counts only where one is expected."""
NEAR, VERY_NEAR = 6, 1.5
LEAST_PLAIN_PIXELS, LEAST_AGREEMENT = 8, 0.5
RIVAL_SHARE = 0.6
"""Peaks this near the highest are as likely as it: evenly spaced pieces and ribs give several."""
MINOR_SHARE = 0.5
"""A lower peak may confirm the expected shift, but cannot correct it."""
MOST_BANDS = 8
"""Waves longer than this many to the window are left out. A flickering lamp rolls such bands over the picture."""
TILES, LEAST_TILES, TILE_SIGMAS = 4, 9, 1.5
"""Of 4 x 4 tiles, so many must show a shift for it to be the belt's own, and not that of one piece's surface."""

PADDED = cv2.getOptimalDFTSize(COLUMNS + MOST_SHIFT)
SHIFTS = np.arange(-MOST_SHIFT, MOST_SHIFT + 1)
_OVERLAPS = COLUMNS - abs(SHIFTS)
_EVENING = 1 / np.sqrt(_OVERLAPS, dtype=np.float32)
"""Makes the noise the same at every shift."""
_USABLE = np.flatnonzero(abs(SHIFTS) >= LEAST_SHIFT)
_WAVES = (np.arange(PADDED, dtype=np.float32) + 1) // 2 * COLUMNS / PADDED
"""To the window, for each entry of OpenCV's packed spectrum."""
_HIGH_PASS = np.clip(_WAVES / MOST_BANDS * 2 - 1, 0, 1)[None]


@dataclass(frozen=True, slots=True)
class Peak:
    """A shift at which two thumbnails match."""

    shift: float
    share: float
    """Of the highest peak."""
    sure: bool
    on_grain: bool
    ambiguous: bool = False
    """Whether they match as well at another shift."""


@dataclass(frozen=True, slots=True)
class LocalMaximum:
    """A top of a correlation."""

    shift: float
    height: float
    share: float
    """Of the highest."""
    mirrored: float
    """The height at the opposite shift."""


class Comparison:
    """Two thumbnails, and their correlations. Each is worked out only if it is asked for."""

    def __init__(self, before: Thumbnail, after: Thumbnail, grain_only: bool) -> None:
        self._before = before
        self._after = after
        self._grain_only = grain_only

    def grain_at(self, expected: float) -> Peak | None:
        """The match, if the grain shows just the expected shift."""
        peaks = self._grain_peaks if abs(expected) < MOST_SHIFT else []
        return _best_near([peak for peak in peaks if abs(peak.shift - expected) <= VERY_NEAR], expected)

    def near(self, expected: float, following: bool) -> Peak | None:
        """The match, if the pictures bear out about the expected shift. Less proof does while `following` a belt."""

        def reach(peak: Peak) -> float:
            if not peak.sure:
                return VERY_NEAR if following else 0
            return NEAR if peak.share >= MINOR_SHARE else VERY_NEAR

        def choose(peaks: list[Peak]) -> Peak | None:
            return _best_near([peak for peak in peaks if abs(peak.shift - expected) < reach(peak)], expected)

        return self._first_by(choose, expected)

    def anywhere(self, expected: float) -> Peak | None:
        """The match, if the pictures show one beyond doubt. `expected` settles a tie."""

        def choose(peaks: list[Peak]) -> Peak | None:
            # No belt turns round from one reading to the next.
            possible = [peak for peak in peaks if abs(expected) < NEAR or peak.shift * expected > 0]
            rivals = [peak for peak in possible if peak.sure and peak.share >= RIVAL_SHARE]
            return min(rivals, key=lambda peak: abs(peak.shift - expected), default=None)

        return self._first_by(choose, expected)

    def refined(self, peak: Peak) -> Peak:
        """The peak, placed by all the edges. Leaving out those that seem to stand still skews it on a ribbed belt."""
        before = self._before.faint
        after = self._after.faint
        if peak.on_grain:
            before = before & self._before.bare
            after = after & self._after.bare
        match = _correlation(_cross_spectrum(before, after) * _HIGH_PASS) * _EVENING
        shifts = [top.shift for top in local_maxima(match, 1) if abs(top.shift - peak.shift) <= VERY_NEAR]
        return replace(peak, shift=shifts[0]) if shifts else peak

    def is_the_belts_grain(self, peak: Peak) -> bool:
        """Whether the grain shows this shift all over the window. The surface of a large piece does so in one place."""
        if not peak.on_grain:
            return False
        before, after = self._grain
        columns = abs(round(peak.shift))
        if peak.shift < 0:
            before, after = after, before
        products = cv2.multiply(before[:, : COLUMNS - columns], after[:, columns:], dtype=cv2.CV_32F)
        means = cv2.resize(products, (TILES, TILES), interpolation=cv2.INTER_AREA)
        squares = cv2.resize(products * products, (TILES, TILES), interpolation=cv2.INTER_AREA)
        noise = np.sqrt(squares * TILES * TILES / products.size)
        return bool(np.count_nonzero(means > TILE_SIGMAS * noise) >= LEAST_TILES)

    def _first_by(self, choose: Callable[[list[Peak]], Peak | None], expected: float) -> Peak | None:
        """From the grain, or else from all edges, or else from the plain ones. Stray specks of grain come last."""
        # Pictures that should hardly overlap can only match by one piece passing for another.
        if abs(expected) >= MOST_SHIFT:
            return None
        grain = choose(self._grain_peaks)
        if grain and (abs(grain.shift - expected) <= VERY_NEAR or self.is_the_belts_grain(grain)):
            return grain
        if self._grain_only:
            return None
        return choose(self._faint_peaks) or choose(self._plain_peaks) or grain

    @functools.cached_property
    def _grain(self) -> tuple[Ints, Ints]:
        before, after = self._faint
        return before & self._before.bare, after & self._after.bare

    @functools.cached_property
    def _grain_peaks(self) -> list[Peak]:
        return [peak for peak in self._likely_grain_peaks if peak.sure]

    @functools.cached_property
    def _likely_grain_peaks(self) -> list[Peak]:
        return _significant(*self._grain, on_grain=True)

    @functools.cached_property
    def _faint_peaks(self) -> list[Peak]:
        if self._is_all_bare:
            return [replace(peak, on_grain=False) for peak in self._likely_grain_peaks]
        return _significant(*self._faint, on_grain=False)

    @property
    def _is_all_bare(self) -> bool:
        """An empty belt has no edges but its grain, so one correlation serves for both."""
        return self._before.is_all_bare and self._after.is_all_bare

    @functools.cached_property
    def _faint(self) -> tuple[Ints, Ints]:
        return _moved(self._before.faint, self._after.faint)

    @functools.cached_property
    def _plain_peaks(self) -> list[Peak]:
        """Any two plain edges match at some shift, so most of those in the common view must agree."""
        if self._before.is_all_bare or self._after.is_all_bare:
            return []
        before, after = _moved(self._before.plain, self._after.plain)
        if min(np.count_nonzero(before), np.count_nonzero(after)) < LEAST_PLAIN_PIXELS:
            return []
        floor = LEAST_PLAIN_PIXELS * (2 * FAINT) ** 2
        energy_before = _energy_in_common_view(before, np.maximum(-SHIFTS, 0)) + floor
        energy_after = _energy_in_common_view(after, np.maximum(SHIFTS, 0)) + floor
        agreement = _correlation(_cross_spectrum(before, after)) / np.sqrt(energy_before * energy_after)
        tops = local_maxima(agreement, LEAST_AGREEMENT)
        return [Peak(top.shift, top.share, True, False, _has_rival(top, tops)) for top in tops]


def local_maxima(match: Floats, least: float) -> list[LocalMaximum]:
    """Those of at least this height, and of a quarter of the highest. `match` has a value for each of SHIFTS."""
    highest = match.take(_USABLE).max().item()
    if highest < least:
        return []
    heights = match.tolist()
    tops = []
    for index in np.flatnonzero(match[1:-1] >= max(least, highest / 4)).tolist():
        left, height, right = heights[index : index + 3]
        shift = index + 1 - MOST_SHIFT
        if left < height >= right and abs(shift) >= LEAST_SHIFT:
            between = (right - left) / (4 * height - 2 * left - 2 * right)
            tops.append(LocalMaximum(shift + between, height, height / highest, heights[MOST_SHIFT - shift]))
    return tops


def _best_near(peaks: list[Peak], expected: float) -> Peak | None:
    """The highest, or of those that are as good as one another, the nearest."""
    rivals = [peak for peak in peaks if peak.ambiguous]
    if rivals:
        return min(rivals, key=lambda peak: abs(peak.shift - expected))
    return max(peaks, key=lambda peak: peak.share, default=None)


def _significant(before: Ints, after: Ints, on_grain: bool) -> list[Peak]:
    match = _correlation(_cross_spectrum(before, after) * _HIGH_PASS) * _EVENING
    others = abs(match.take(_USABLE))
    others.partition(len(others) // 2)
    noise = max(1.4826 * others.item(len(others) // 2), 1)
    tops = local_maxima(match, LIKELY * noise)
    peaks = []
    for top in tops:
        # Noise lets a little of what stands still through, and that matches as well backwards as forwards.
        if top.height - top.mirrored >= LIKELY * noise:
            sure = top.height - max(top.mirrored, 0) >= SURE * noise
            peaks.append(Peak(top.shift, top.share, sure, on_grain, _has_rival(top, tops)))
    return peaks


def _has_rival(top: LocalMaximum, tops: list[LocalMaximum]) -> bool:
    if len(tops) < 2 or top.share < RIVAL_SHARE:
        return False
    return any(other.share >= RIVAL_SHARE and abs(other.shift - top.shift) > LEAST_SHIFT for other in tops)


def _moved(before: Ints, after: Ints) -> tuple[Ints, Ints]:
    """The edges, less those that both pictures have in the same place."""
    change = abs(before - after)
    return clipped(before, change), clipped(after, change)


def _energy_in_common_view(edges: Ints, starts: Ints) -> Floats:
    """For each shift, at which the view that the two pictures have in common begins at its column in `starts`."""
    total = np.concatenate([[0], np.cumsum(np.square(edges, dtype=np.float32).sum(axis=0))])
    return np.asarray(total[starts + _OVERLAPS] - total[starts])


def _cross_spectrum(before: Ints, after: Ints) -> Floats:
    """Along the rows, and summed over them."""
    both = np.zeros((2 * ROWS, PADDED), np.float32)
    both[:ROWS, :COLUMNS] = before
    both[ROWS:, :COLUMNS] = after
    cv2.dft(both, both, cv2.DFT_ROWS)
    product = cv2.mulSpectrums(both[ROWS:], both[:ROWS], cv2.DFT_ROWS, both[ROWS:], conjB=True)
    return cv2.reduce(product, 0, cv2.REDUCE_SUM)


def _correlation(spectrum: Floats) -> Floats:
    return cv2.dft(spectrum, flags=cv2.DFT_INVERSE | cv2.DFT_ROWS | cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE).take(SHIFTS)
