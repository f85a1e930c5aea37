"""BD-P, tabulated: which mixes of inert and non-inert waste explain a bulk density.

The paper tries every weight w and volume v for the inert part, and weighs each by how often pure loads have the two
densities that follow, a = w / v and b = (W - w) / (V - v). The same sum can be taken over a and b. With d = W / V,
the inert share of the volume is then u = (d - b) / (a - b), that of the weight is a u / d, and a pair stands for an
area of the paper's grid that is proportional to u (1 - u) / |a - b|. Only d remains of W and V.
"""

from collections.abc import Iterator

import numpy as np

from pickline.arrays import Floats

STEP = 0.001
"""t/m³, the paper's three decimals."""
SHARES = 400
VOLUME_LEVELS = 0.05, 0.95
COLUMNS = SHARES + 1 + len(VOLUME_LEVELS)
CELLS = 64
CELLS_BELOW = 300
ROW_GROWTH = 0.0015
"""A mix's share follows the ratio of two densities, so the table's rows are a fixed ratio apart."""
PAIRS = 12_000
"""At a time. Larger arrays would each take fresh pages from the system, which doubles the time."""


class Distribution:
    """The distribution of one kind's densities: a count for each STEP, with the loads spread evenly within it."""

    def __init__(self, counts: Floats, growth: float) -> None:
        self._edges = (np.arange(len(counts) + 1) - 0.5) * STEP
        self._mass = np.append(0, np.cumsum(counts))
        self._moment = np.append(0, np.cumsum(counts * np.arange(len(counts)) * STEP))
        used = np.flatnonzero(counts)
        levels = np.linspace(0, self._mass[-1], CELLS + 1)[1:-1]
        self._quantiles = np.append(np.interp(levels, self._mass, self._edges), self._edges[[used[0], used[-1] + 1]])
        self._steps = np.append(0, STEP / 50 * growth ** np.arange(np.log(250_000) / np.log(growth)))

    def cells(self, density: float, side: int) -> tuple[Floats, Floats]:
        """Above a density or below it: each cell's distance from it, and its count.

        They are fine where there are many loads, and near the density, where the pairs' areas change fast.
        """
        distances = side * (self._quantiles - density)
        if side < 0:  # the share by weight hangs mostly on the lighter part's density
            distances = np.append(distances, np.linspace(0, density, CELLS_BELOW))
        edges = density + side * np.unique(np.append(self._steps, distances[distances > 0]))
        mass = side * np.diff(np.interp(edges, self._edges, self._mass))
        moment = side * np.diff(np.interp(edges, self._edges, self._moment))
        starts = abs(edges[:-1] - density)
        ends = abs(edges[1:] - density)
        kept = mass > 1e-9
        means = np.where(ends - starts < STEP, (starts + ends) / 2, abs(moment / np.maximum(mass, 1e-9) - density))
        return np.clip(means, starts, ends)[kept].astype(np.float32), mass[kept].astype(np.float32)


def explained_densities(inert: Floats, non_inert: Floats) -> Floats:
    """Those of the table's rows, from the lightest pure load to the densest."""
    lightest, densest = (np.flatnonzero(inert + non_inert)[[0, -1]] + (-0.49, 0.49)) * STEP
    return np.geomspace(lightest, densest, 2 + int(np.log(densest / lightest) / ROW_GROWTH))


def tabulate(inert: Floats, non_inert: Floats) -> Floats:
    """A row for each density.

    It holds the probabilities that the inert share by weight is above 0, 1 / SHARES, ... 1, and then the
    VOLUME_LEVELS of the share by volume.
    """
    # With one growth for both, the ratios of their distances would repeat, and shares would bunch.
    of_inert = Distribution(inert, 1.083)
    of_non_inert = Distribution(non_inert, 1.071)
    densities = explained_densities(inert, non_inert)
    table = np.zeros((len(densities), COLUMNS), np.float32)
    for row, density in zip(table, densities.tolist(), strict=True):
        parts = [part for side in (1, -1) for part in _mixes(of_inert, of_non_inert, density, side)]
        by_weight, by_volume = np.sum(parts, axis=0)
        row[:SHARES] = np.cumsum(by_weight[::-1])[::-1] / by_weight.sum()
        row[SHARES + 1 :] = np.searchsorted(np.cumsum(by_volume) / by_volume.sum(), VOLUME_LEVELS) / SHARES
    return table


def _mixes(inert: Distribution, non_inert: Distribution, density: float, side: int) -> Iterator[list[Floats]]:
    """Histograms of the two shares, in parts, over the mixes whose inert part is the denser (1) or the lighter (-1)."""
    inert_distances, inert_counts = inert.cells(density, side)
    other_distances, other_counts = non_inert.cells(density, -side)
    step = PAIRS // max(len(other_distances), 1)
    for first in range(0, len(inert_distances), step):
        distances = inert_distances[first : first + step, None]
        counts = inert_counts[first : first + step, None]
        inverse_gaps = 1 / (distances + other_distances)
        by_volume = other_distances * inverse_gaps
        areas = by_volume * inverse_gaps * inverse_gaps * (counts * distances) * other_counts
        weights = areas.ravel().astype(np.float64)
        weight_bins = by_volume * (SHARES * (1 + side * distances / density))
        yield [_histogram(weight_bins, weights), _histogram(by_volume * SHARES, weights)]


def _histogram(bins: Floats, weights: Floats) -> Floats:
    return np.bincount(np.minimum(bins.astype(np.int32), SHARES - 1).ravel(), weights, SHARES)
