"""Deals photos out to the splits."""

from collections.abc import Sequence

import numpy as np

from pickline.arrays import Floats, Ints
from pickline.datasets.curation.links import PhotoLink
from pickline.errors import PicklineError

MOST_DEALS = 50
CLUSTERS_DEALT = 20_000
"""Several deals are tried, and fewer as the clusters grow in number, since the first is then even."""


def deal_at_random(count: int, shares: Sequence[float], seed: int) -> Ints:
    """Each photo's split, with no regard to similarity or class."""
    _require(count, "photos", shares)
    sizes = [max(1, int(share * count + 1e-6)) for share in shares[1:]]
    sides = np.repeat(np.arange(len(shares)), [count - sum(sizes), *sizes])
    return np.random.default_rng(seed).permutation(sides)


def deal_clusters(clusters: Ints, pieces: Ints, links: Sequence[PhotoLink], shares: Sequence[float], seed: int) -> Ints:
    """Each photo's split. `pieces` counts each class in each photo, and each split gets its share of every class."""
    loads = np.zeros((clusters.max() + 1, pieces.shape[1] + 1))
    _require(len(loads), "clusters of like photos", shares)
    np.add.at(loads, clusters, np.column_stack([pieces, np.ones(len(pieces))]))
    loads /= np.maximum(loads.sum(axis=0), 1)
    cut = [link for link in links if clusters[link.first] != clusters[link.second]]
    targets = np.array(shares)[:, None]
    random = np.random.default_rng(seed)

    def cost(sides: Ints) -> float:
        held = np.array([loads[sides == side].sum(axis=0) for side in range(len(shares))])
        return float(np.abs(held - targets).mean()) + len(beside_a_cut(sides[clusters], cut)) / len(clusters)

    deals = (_deal(loads, targets, random) for _ in range(np.clip(CLUSTERS_DEALT // len(loads), 1, MOST_DEALS)))
    return np.asarray(min(deals, key=cost)[clusters])


def beside_a_cut(sides: Ints, links: Sequence[PhotoLink]) -> set[int]:
    """The photos that are linked to one in an earlier split."""
    side = sides.tolist()
    return {max(a, b, key=side.__getitem__) for a, b, *_ in links if side[a] != side[b]}


def _deal(loads: Floats, targets: Floats, random: np.random.Generator) -> Ints:
    """Large clusters and rare classes go first, each to the split that it fills least. A second round mends."""
    order = np.argsort(-loads.max(axis=1) * random.uniform(0.5, 1, len(loads)))
    sides = np.full(len(loads), -1)
    held = np.zeros((len(targets), loads.shape[1]))
    for number in [*order, *order]:
        if sides[number] >= 0:
            held[sides[number]] -= loads[number]
        sides[number] = np.argmin((2 * held + loads[number]) / targets @ loads[number])
        held[sides[number]] += loads[number]
    for empty in sorted(set(range(len(targets))) - set(sides.tolist())):
        spare = np.flatnonzero(np.bincount(sides)[sides] > 1)
        sides[spare[loads[spare, -1].argmin()]] = empty
    return sides


def _require(count: int, things: str, shares: Sequence[float]) -> None:
    if count < len(shares):
        raise PicklineError(f"{len(shares)} splits need as many {things}, and there are {count}. Add other photos.")
