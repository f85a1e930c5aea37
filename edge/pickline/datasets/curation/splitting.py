"""A new split of all of a dataset's photos."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pickline.arrays import Ints
from pickline.datasets.curation.assign_splits import beside_a_cut, deal_at_random, deal_clusters
from pickline.datasets.curation.clusters import cluster
from pickline.datasets.curation.inventory import Inventory, Item, Progress
from pickline.datasets.curation.links import PhotoLink
from pickline.datasets.curation.stats import counts_by_split
from pickline.datasets.curation.writing import write_dataset


def each_photo_once(inventory: Inventory) -> Inventory:
    """A data.yaml may give one folder for two splits."""
    return replace(inventory, items=list({item.photo.path: item for item in inventory.items}.values()))


def split_dataset(
    inventory: Inventory,
    links: Sequence[PhotoLink] | None,
    shares: Mapping[str, float],
    seed: int,
    out: Path,
    progress: Progress,
) -> dict[str, Any]:
    """With no `links` the split is random, and each photo is a cluster."""
    items = inventory.items
    names = list(shares)
    parts = list(shares.values())
    if links is None:
        clusters = np.arange(len(items))
        sides = deal_at_random(len(items), parts, seed)
    else:
        clusters = cluster(len(items), links, parts)
        sides = deal_clusters(clusters, _pieces(items), links, parts, seed)
    dealt = [
        replace(item, photo=replace(item.photo, cluster=number), split=names[side])
        for item, number, side in zip(items, clusters.tolist(), sides, strict=True)
    ]
    write_dataset(replace(inventory, items=dealt), out, lambda item, to: shutil.copyfile(item.photo.path, to), progress)
    return {
        "out": str(out),
        "photos": len(items),
        "clusters": int(clusters.max()) + 1,
        "largest_cluster": int(np.bincount(clusters).max()),
        "beside_a_cut": [inventory.name_of(items[number]) for number in sorted(beside_a_cut(sides, links or ()))],
        "splits": counts_by_split(dealt),
    }


def _pieces(items: Sequence[Item]) -> Ints:
    """The last column counts labelled photos, so that unlabelled ones do not fill a split."""
    counts = [Counter(label.material for label in item.photo.labels) for item in items]
    materials = sorted(set().union(*counts))
    return np.array([[*(own[m] for m in materials), bool(item.file)] for own, item in zip(counts, items, strict=True)])
