"""The operators' corrections as a dataset in YOLO's format."""

import zipfile
from collections.abc import Sequence
from typing import IO

import cv2
import numpy as np
import yaml

from pickline.arrays import Box, Floats, Image
from pickline.console.review import Doubt, Review
from pickline.errors import PicklineError
from pickline.geometry import PADDING, shifting, warp
from pickline.photos import decode_photo
from pickline.vision.naming import NO_PIECE


def export_corrections(review: Review, archive: IO[bytes], materials: Sequence[str]) -> None:
    """Writes a zip file with a picture for each named piece. `materials` are classes even if no piece has them."""
    with review.opened() as records:
        corrections = records.corrections()
    if not corrections:
        raise PicklineError("No piece has been named yet, so there is nothing to export.")
    names = sorted({*materials, *(each.material for each in corrections)} - {NO_PIECE})
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("corrections/data.yaml", yaml.safe_dump({"names": names}))
        for correction in corrections:
            label = None if correction.material == NO_PIECE else names.index(correction.material)
            with review.opened() as records:
                doubts = [records.doubt(piece_id) for piece_id in correction.ids]
            for doubt in filter(None, doubts):
                _write(files, doubt, label)


def _write(files: zipfile.ZipFile, doubt: Doubt, label: int | None) -> None:
    # Training takes a photo's long side for its scale, so each gets the side that the model expects.
    side = doubt.photo_side
    corners = np.reshape(doubt.boxes[0], (2, 2))
    origin = (corners.mean(axis=0) - side / 2).round()
    picture = warp(_without_neighbours(doubt), shifting(*-origin), (side, side), PADDING)
    row = "" if label is None else _yolo_row(label, (corners - origin) / side)
    files.writestr(f"corrections/images/train/{doubt.id}.jpg", cv2.imencode(".jpg", picture)[1].tobytes())
    files.writestr(f"corrections/labels/train/{doubt.id}.txt", row)


def _without_neighbours(doubt: Doubt) -> Image:
    """Other pieces are painted out. No operator has named them here, so a label of theirs could contradict one."""
    scene = decode_photo(doubt.scene, f"The picture of {doubt.id}")
    painted = scene.copy()
    own, *neighbours = doubt.boxes
    for box in neighbours:
        painted[_pixels(box)] = PADDING
    painted[_pixels(own)] = scene[_pixels(own)]
    return painted


def _pixels(box: Box) -> tuple[slice, slice]:
    x0, y0, x1, y1 = (max(round(each), 0) for each in box)
    return slice(y0, y1), slice(x0, x1)


def _yolo_row(label: int, corners: Floats) -> str:
    start, end = np.clip(corners, 0, 1)
    return " ".join([str(label), *(f"{each:.6f}" for each in (*(start + end) / 2, *(end - start)))])
