"""Linked photos form clusters. One that would hold much of the dataset is cut at its weakest links."""

from collections.abc import Sequence

import numpy as np

from pickline.arrays import Ints
from pickline.datasets.curation.links import PhotoLink, strongest_first
from pickline.union_find import UnionFind

GIANT_SHARE = 1 / 3
SMALLEST_GIANT = 10


def cluster(count: int, links: Sequence[PhotoLink], shares: Sequence[float]) -> Ints:
    """Each photo's cluster, numbered from 0. `shares` are those of the splits that the clusters must fit in."""
    uncut = _joined(count, links, np.full(count, count))
    sizes = np.bincount(uncut)[uncut]
    giant = sizes > min(max(GIANT_SHARE * count, SMALLEST_GIANT), max(shares) * count)
    if not giant.any():
        return uncut
    return _joined(count, links, np.where(giant, min(shares) * count, count))


def _joined(count: int, links: Sequence[PhotoLink], most: Ints) -> Ints:
    """Joins by the strongest links first, while a photo's cluster stays within its `most`."""

    def fits(small: list[int], large: list[int]) -> bool:
        return bool(len(small) + len(large) <= most[large[0]])

    sets = UnionFind(count)
    for link in strongest_first(links):
        sets.join(link.first, link.second, None if link.firm else fits)
    clusters = np.zeros(count, int)
    for number, photos in enumerate(sets.groups()):
        clusters[photos] = number
    return clusters
