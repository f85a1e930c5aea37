"""The picture on which a user checks what was taught."""

from collections.abc import Sequence
from pathlib import Path

import cv2

from pickline.files import write_whole
from pickline.photos import decode_photo
from pickline.teaching.sampling import even_sample
from pickline.vision.drawing import MOST_TILES, contact_sheet
from pickline.vision.examples import TaughtPiece, shown_name


def sheet_beside(examples: Path) -> Path:
    return examples.with_name(f"{examples.stem}-sheet.jpg")


def write_sheet(path: Path, pieces: Sequence[TaughtPiece]) -> None:
    """One picture of each piece, with its id and its material. Of more pieces than fit, an even sample."""
    shown = even_sample(sorted(pieces, key=lambda piece: piece.material), MOST_TILES)
    close_ups = [decode_photo(piece.pictures[-1], piece.material) for piece in shown]
    captions = [f"{piece.id} {shown_name(piece.material)}" for piece in shown]
    _, sheet = cv2.imencode(".jpg", contact_sheet(close_ups, captions))
    write_whole(path, sheet.tobytes())
