"""Which photos show the same thing. The similarities are cosines between MobileNetV3's embeddings."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Ints
from pickline.survey.tags import metres_between

COPY = 0.98
"""From here up, two photos are linked however many others look like them."""
ALIKE = 0.92
NEIGHBOURS = 20
STANDS_OUT = 0.4
"""A fixed camera's photos all look alike, so a pair must be this much nearer than the last of those neighbours."""
WITHIN_M = 500.0
OVERLAP_M = 100.0
ROAMING_M = 10.0
OVERLAP = 0.65
"""Photos from a camera that travels overlap long before they look alike."""
FEWEST_FRAMES = 8
SCENE_CUT = 0.7
STEADY = {3: 0.68, 10: 0.4}
"""In a video, one step is at most this share of a leap of so many frames: the first for fast belts, then for slow."""
THUMBNAIL_PX = 24
PIXELS_STAND_OUT = 0.1
SAME_PIXELS = 0.01
"""Saving a picture again moves its embedding as far as other pieces would, but hardly changes its pixels."""
ROWS_AT_ONCE = 256
SAME_PICTURE = "the same picture"
LOOK_ALIKE = "look alike"
FRAMES = "consecutive frames"


class PhotoLink(NamedTuple):
    """Two photos, by their numbers, that must not be in different splits."""

    first: int
    second: int
    similarity: float
    reason: str
    firm: bool = False
    """Known and not judged, so never cut."""


def strongest_first(links: Iterable[PhotoLink]) -> list[PhotoLink]:
    """Frames go before similarity, so that a video is cut into unbroken runs."""
    return sorted(links, key=lambda link: (not link.firm, link.reason != FRAMES, -link.similarity))


def firm_links(keys: Iterable[Hashable], reason: str) -> Iterator[PhotoLink]:
    """Between photos with the same key, unless that is None."""
    firsts: dict[Hashable, int] = {}
    for number, key in enumerate(keys):
        if key is not None and firsts.setdefault(key, number) != number:
            yield PhotoLink(firsts[key], number, 1.0, reason, firm=True)


def thumbnail(image: Image) -> Floats:
    """Its grey pixels, as a row of length 1 that brightness and contrast do not change."""
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_AREA)
    row = grey.ravel().astype(np.float32) - np.float32(grey.mean())
    return np.asarray(row / max(float(np.linalg.norm(row)), 1))


def nearest(embeddings: Floats) -> tuple[Ints, Floats]:
    """Each photo's most similar others, and their similarities. Only a few rows of all pairs exist at a time."""
    count = min(NEIGHBOURS, len(embeddings) - 1)
    others = []
    similarities = []
    for start in range(0, len(embeddings), ROWS_AT_ONCE):
        rows = embeddings[start : start + ROWS_AT_ONCE] @ embeddings.T
        np.fill_diagonal(rows[:, start:], -np.inf)
        others.append(np.argpartition(rows, -count, axis=1)[:, rows.shape[1] - count :].copy())
        similarities.append(np.take_along_axis(rows, others[-1], axis=1))
    return np.vstack(others), np.vstack(similarities)


def similarity_links(
    embeddings: Floats, thumbnails: Floats, positions: Floats, alike: float = ALIKE, within_m: float = WITHIN_M
) -> list[PhotoLink]:
    """`embeddings` have length 1. `positions` are latitudes and longitudes, and NaN where there are none."""
    if len(embeddings) < 2:
        return []
    others, similarity = nearest(embeddings)
    crowd = 1 - similarity.min(axis=1) if others.shape[1] == NEIGHBOURS else np.full(len(others), np.inf)
    stands_out = (1 - similarity <= STANDS_OUT * np.maximum(crowd[:, None], crowd[others])) | (similarity >= COPY)
    metres = metres_between(positions[:, None], positions[others])
    same = (similarity >= alike) & stands_out & ~(metres > within_m)
    near = (similarity >= OVERLAP) & (metres <= min(OVERLAP_M, within_m))
    roaming = 2 * (near & (metres > ROAMING_M)).sum(axis=1) >= near.sum(axis=1)
    copies = (similarity >= OVERLAP) & _same_pixels(thumbnails, others)
    links = {}
    for found, reason in ((near & roaming[:, None], "overlapping views"), (same, LOOK_ALIKE), (copies, SAME_PICTURE)):
        for row, column in np.argwhere(found).tolist():
            first, second = sorted((row, int(others[row, column])))
            links[first, second] = PhotoLink(first, second, float(similarity[row, column]), reason)
    return list(links.values())


def _same_pixels(thumbnails: Floats, others: Ints) -> Ints:
    apart = np.array([1 - thumbnails[row] @ own for own, row in zip(thumbnails, others, strict=True)])
    usual = np.median(apart, axis=1, keepdims=True) if others.shape[1] > 2 else np.inf
    return np.asarray(apart <= np.minimum(SAME_PIXELS, PIXELS_STAND_OUT * usual))


def series_in(names: Sequence[str]) -> list[tuple[int, ...]]:
    """The photos whose names differ only in their numbers, in order. The first of one name stands for all."""
    series: dict[str, dict[tuple[int, ...], int]] = {}
    for place, name in enumerate(names):
        numbers = tuple(map(int, re.findall(r"\d+", name)))
        series.setdefault(re.sub(r"\d+", "0", name), {}).setdefault(numbers, place)
    return [tuple(each[numbers] for numbers in sorted(each)) for each in series.values() if len(each) >= FEWEST_FRAMES]


def frame_links(embeddings: Floats, series: Sequence[int]) -> list[PhotoLink]:
    """A series is a video if each photo is much more like the next than like a later one. Numbered stills are not."""
    frames = embeddings[list(series)]

    def after(leap: int) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", frames[:-leap], frames[leap:]))

    steps = after(1)
    if all(np.median(1 - steps) > most * np.median(1 - after(n)) for n, most in STEADY.items() if n < len(frames)):
        return []
    pairs = zip(map(sorted, pairwise(series)), steps.tolist(), strict=True)
    return [PhotoLink(first, second, step, FRAMES) for (first, second), step in pairs if step >= SCENE_CUT]
