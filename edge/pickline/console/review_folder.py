"""Moves review records of format 1, a JSON file and a JPEG for each piece in the folder `review`, into the database."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from pickline.arrays import Box
from pickline.console.review import Doubt, Review, ReviewRecords
from pickline.errors import PicklineError
from pickline.geometry import cut_close_up
from pickline.photos import decode_photo
from pickline.vision.examples import CLOSE_UP_SIZE, TaughtPiece

log = logging.getLogger(__name__)

BATCH = 100


class _Record(BaseModel):
    format: Literal[1] = 1
    id: str
    unix_ms: int
    score: float
    photo_side: int
    boxes: list[tuple[str, Box]] = Field(min_length=1)
    corrected: str | None = None


def adopt_review_folder(review: Review) -> None:
    """A record's files go once it is committed. Those that cannot be read stay where they are."""
    folder = review.path.with_name("review")
    # The corrected ones come first, for a crash may have left a piece in both forms.
    files = [*sorted(folder.glob("*.corrected.json")), *sorted(folder.glob("*.waiting.json"))]
    for start in range(0, len(files), BATCH):
        with review.opened() as records:
            adopted = [file for file in files[start : start + BATCH] if _adopt(file, records)]
        for file in adopted:
            file.unlink()
            _picture_of(file).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def _adopt(file: Path, records: ReviewRecords) -> bool:
    try:
        record = _Record.model_validate_json(file.read_bytes())
        if records.doubt(record.id):
            return True
        doubt = _doubt_of(record, _picture_of(file))
    except (OSError, ValidationError, PicklineError):
        log.warning("%s or its picture cannot be read, and is left where it is.", file)
        return False
    records.insert(doubt)
    if record.corrected:
        records.correct([record.id], record.corrected, record.unix_ms, examples_change=None)
    return True


def _doubt_of(record: _Record, picture: Path) -> Doubt:
    scene = picture.read_bytes()
    material, box = record.boxes[0]
    image = cut_close_up(decode_photo(scene, str(picture)), box, CLOSE_UP_SIZE)
    (close_up,) = TaughtPiece.of(material, [image]).pictures
    boxes = [box for _, box in record.boxes]
    return Doubt(record.id, record.unix_ms, material, record.score, close_up, scene, boxes, record.photo_side)


def _picture_of(file: Path) -> Path:
    return file.with_name(f"{file.name.split('.')[0]}.jpg")
