"""The picture on which a user checks what was taught."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import cv2

from pickline.files import write_whole
from pickline.photos import decode_photo
from pickline.vision.drawing import MOST_TILES, contact_sheet
from pickline.vision.examples import TaughtPiece, shown_name

T = TypeVar("T")


def sheet_beside(examples: Path) -> Path:
    return examples.with_name(f"{examples.stem}-sheet.jpg")


def write_sheet(path: Path, pieces: Sequence[TaughtPiece]) -> None:
    """One picture of each piece, with its id and its material. Of more pieces than fit, an even sample."""
    shown = sample_for_sheet(sorted(pieces, key=lambda piece: piece.material))
    close_ups = [decode_photo(piece.pictures[-1], piece.material) for piece in shown]
    captions = [f"{piece.id} {shown_name(piece.material)}" for piece in shown]
    _, sheet = cv2.imencode(".jpg", contact_sheet(close_ups, captions))
    write_whole(path, sheet.tobytes())


def sample_for_sheet(pieces: Sequence[T]) -> list[T]:
    count = min(len(pieces), MOST_TILES)
    return [pieces[number * len(pieces) // count] for number in range(count)]
