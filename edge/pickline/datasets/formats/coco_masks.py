"""COCO's run-length masks. pycocotools unpacks a whole picture for each, which is slow at 20 megapixels."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from pickline.arrays import Floats, Size
from pickline.datasets.masks import outlines_of


def outlines(mask: Mapping[str, Any], size: Size | None) -> list[Floats]:
    """The runs go down the columns, outside and inside by turns. Only the columns with a run inside are unpacked."""
    height, width = map(int, mask["size"])
    runs = np.array(_unpacked(mask["counts"]) if isinstance(mask["counts"], str) else mask["counts"], np.int64)
    if (runs < 0).any() or runs.sum() != height * width or size not in (None, (width, height)):
        raise ValueError("a run-length mask does not fit its picture")
    runs = runs[: len(runs) // 2 * 2]
    if not runs[1::2].any():
        return []
    left, runs[0] = divmod(int(runs[0]), height)
    runs = np.append(runs, -runs.sum() % height)
    columns = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(-1, height)
    top, skipped, tall, wide = cv2.boundingRect(columns)
    return outlines_of(cv2.transpose(columns[skipped : skipped + wide, top : top + tall]), (left + skipped, top))


def _unpacked(text: str) -> list[int]:
    """Five bits a character, the lowest first. From the fourth on, a run is given by how it differs from its like."""
    runs: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 40:
            raise ValueError("a run-length mask is damaged")
        if not code & 32:
            runs.append(value - (1 << shift if code & 16 else 0) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
