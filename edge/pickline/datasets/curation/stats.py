"""A dataset's classes, sizes and pieces in a photo, as figures and as a page of plots."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pickline.datasets.curation.inventory import Item
from pickline.datasets.formats.spelling import SPLITS
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.geometry import area
from pickline.pages import Table, html_page, html_table

TITLE = "Dataset statistics"
NO_SPLIT = "no split"
MOST_BARS = 20


def counts_by_split(items: Sequence[Item]) -> dict[str, dict[str, Any]]:
    materials = sorted({label.material for item in items for label in item.photo.labels}, key=str.casefold)
    counts = {}
    for split in (*SPLITS, None):
        own = [item for item in items if item.split == split]
        if own:
            pieces = Counter(label.material for item in own for label in item.photo.labels)
            counts[split or NO_SPLIT] = {
                "photos": len(own),
                "unlabelled": sum(item.file is None for item in own),
                "pieces": {material: pieces[material] for material in materials},
            }
    return counts


def counts_table(splits: Mapping[str, Mapping[str, Any]]) -> Table:
    columns = list(splits.values())
    rows: Table = [("", *splits), ("photos", *(each["photos"] for each in columns))]
    if any(each["unlabelled"] for each in columns):
        rows.append(("unlabelled photos", *(each["unlabelled"] for each in columns)))
    return rows + [(name, *(each["pieces"][name] for each in columns)) for name in columns[0]["pieces"]]


def statistics(items: Sequence[Item]) -> dict[str, Any]:
    """A piece's size is the side of a square with its box's area, as in COCO."""
    sides: dict[str, list[float]] = {}
    boxed = [item.photo for item in items if not item.photo.named_whole]
    for photo in boxed:
        for label in photo.labels:
            sides.setdefault(label.material, []).append(math.sqrt(area(label.box)))
    return {
        "splits": counts_by_split(items),
        "photo_sizes": dict(Counter("{}x{}".format(*item.photo.size) for item in items).most_common()),
        "pieces_per_photo": _histogram([len(item.photo.labels) for item in items if item.file]),
        "piece_sizes_px": _histogram([round(side) for each in sides.values() for side in each]),
        "median_size_px": {name: round(float(np.median(sides[name])), 1) for name in sorted(sides)},
    }


def _histogram(values: Sequence[int]) -> dict[str, int]:
    if not values:
        return {}
    low = min(values)
    width = (max(values) - low) // MOST_BARS + 1
    counts = np.bincount((np.array(values) - low) // width).tolist()
    starts = range(low, max(values) + 1, width)
    return {f"{x} to {x + width - 1}" if width > 1 else str(x): n for x, n in zip(starts, counts, strict=True)}


def write_plots(figures: Mapping[str, Any], out: Path) -> None:
    """Replaces an earlier page of its own, and no other file."""
    if out.exists() and f"<title>{TITLE}</title>".encode() not in out.read_bytes()[:200]:
        raise PicklineError(f"{out} is there already, and is not a page of statistics. Give another --out.")
    classes = sum((Counter(split["pieces"]) for split in figures["splits"].values()), Counter[str]())
    sections = {
        "Splits": html_table(counts_table(figures["splits"])),
        "Pieces of each class": _bars(classes.most_common()),
        "Photos, by the number of pieces in them": _bars(figures["pieces_per_photo"].items()),
        "Pieces, by size in pixels": _bars(figures["piece_sizes_px"].items()),
        "Median size of each class, in pixels": _bars(figures["median_size_px"].items()),
        "Photos, by their commonest sizes": _bars(list(figures["photo_sizes"].items())[:MOST_BARS]),
    }
    write_whole(out, html_page(TITLE, sections).encode(errors="replace"))


def _bars(values: Iterable[tuple[str, float]]) -> str:
    rows = list(values)
    most = max((value for _, value in rows), default=0) or 1
    return html_table(list(rows), [value / most for _, value in rows])
