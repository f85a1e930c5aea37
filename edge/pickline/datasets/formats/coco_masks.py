"""COCO's run-length masks. pycocotools unpacks a whole picture for each, which is slow at 20 megapixels."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from pickline.arrays import Floats, Size
from pickline.datasets.masks import outlines_of

MOST_PIXELS = 250_000_000
"""As for a photo."""


def outlines(mask: Mapping[str, Any], size: Size | None) -> list[Floats]:
    """The runs go down the columns, outside and inside by turns. Only the columns with a run inside are unpacked."""
    height, width = map(int, mask["size"])
    counts = mask["counts"]
    runs = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64)
    fits = size in (None, (width, height)) and height * width <= MOST_PIXELS
    if not fits or ((runs < 0) | (runs > MOST_PIXELS)).any() or runs.sum() != height * width:
        raise ValueError("a run-length mask does not fit its picture")
    runs = runs[: len(runs) // 2 * 2]
    if not runs[1::2].any():
        return []
    empty_columns = int(runs[0]) // height
    runs[0] %= height
    runs = np.append(runs, -runs.sum() % height)
    columns = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(-1, height)
    top, left, tall, wide = cv2.boundingRect(columns)
    return outlines_of(cv2.transpose(columns[left : left + wide, top : top + tall]), (empty_columns + left, top))


def _unpacked(text: str) -> list[int]:
    """Five bits a character, the lowest first. From the fourth on, a run is given less the one two before it."""
    runs: list[int] = []
    value = 0
    shift = 0
    for character in text:
        code = ord(character) - 48
        value |= (code & 31) << shift
        shift += 5
        if shift > 40:
            raise ValueError("a run-length mask is damaged")
        if code & 32:
            continue
        if code & 16:
            value -= 1 << shift
        runs.append(value + (runs[-2] if len(runs) > 2 else 0))
        value = 0
        shift = 0
    return runs
