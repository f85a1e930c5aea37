"""Tells from the pieces in view that a belt is at rest, however featureless it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from pickline.arrays import Box
from pickline.belt.thumbnail import CHANGED_PIXELS, COLUMNS, ROWS, Thumbnail
from pickline.belt.window import Window
from pickline.camera.frame import Picture


@dataclass(frozen=True, slots=True)
class VisibleBoxes:
    """The pieces in view, and the picture before the one that is being read."""

    boxes_mm: Sequence[Box]
    frame_before: Picture


def have_stayed(boxes_mm: Sequence[Box], window: Window, now: Thumbnail, earlier: Thumbnail) -> bool:
    """Nothing has moved, or, for a hand over the belt, at least two of the pieces and most of them have not."""
    places = [_pixels_of(box, window) for box in boxes_mm]
    # A piece that is as grey as the belt shows no change when it moves.
    plain = [place for place in places if now.plain[place].any()]
    if not plain:
        return False
    changes = now.changes_from(earlier)
    if cv2.countNonZero(changes) <= CHANGED_PIXELS:
        return True
    stayed = sum(1 for place in plain if not cv2.countNonZero(changes[place]))
    return stayed >= max(2, len(places) / 2 + 0.5)


def _pixels_of(box_mm: Box, window: Window) -> tuple[slice, slice]:
    x0, y0, x1, y1 = box_mm
    along = COLUMNS / window.length_mm
    across = ROWS / window.width_mm
    rows = slice(max(int(y0 * across - 1), 0), max(int(y1 * across + 2), 0))
    columns = slice(max(int(x0 * along - 1), 0), max(int(x1 * along + 2), 0))
    return rows, columns
