"""Linked photos form clusters. One that would hold much of the dataset is cut at its weakest links."""

from collections.abc import Sequence

import numpy as np

from pickline.arrays import Ints
from pickline.datasets.curation.links import PhotoLink, strongest_first

GIANT_SHARE, SMALLEST_GIANT = 1 / 3, 10


def cluster(count: int, links: Sequence[PhotoLink], shares: Sequence[float]) -> Ints:
    """Each photo's cluster, numbered from 0. `shares` are those of the splits that the clusters must fit in."""
    whole = _joined(count, links, np.full(count, count))
    sizes = np.bincount(whole)[whole]
    giant = sizes > min(max(GIANT_SHARE * count, SMALLEST_GIANT), max(shares) * count)
    return _joined(count, links, np.where(giant, min(shares) * count, count)) if giant.any() else whole


def _joined(count: int, links: Sequence[PhotoLink], most: Ints) -> Ints:
    """Joins by the strongest links first, while a photo's cluster stays within its `most`."""
    parents, sizes = list(range(count)), [1] * count

    def root(photo: int) -> int:
        while parents[photo] != photo:
            parents[photo] = parents[parents[photo]]
            photo = parents[photo]
        return photo

    for link in strongest_first(links):
        first, second = sorted((root(link.first), root(link.second)))
        if first != second and (link.firm or sizes[first] + sizes[second] <= most[first]):
            parents[second] = first
            sizes[first] += sizes[second]
    return np.unique([root(photo) for photo in range(count)], return_inverse=True)[1]
