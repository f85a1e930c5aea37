"""Adds a batch or a labelled dataset to a file of examples, and draws the sheet of what was added."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2

from pickline.config.effective import effective_config, examples_file
from pickline.config.running import is_running
from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.photos import decode_photo, is_photo
from pickline.vision.drawing import MOST_TILES, contact_sheet
from pickline.vision.examples import MOST_EXAMPLES, Examples, TaughtPiece, load_embedder, load_namer
from pickline.vision.line_models import detector_of, embedder_of
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import model_for


@dataclass(frozen=True, slots=True)
class Taught:
    """What one `pickline teach` did."""

    examples: str
    sheet: str
    pieces: dict[str, int]
    """The real pieces that it saw, by material."""
    added: int
    """The examples that were new."""
    totals: dict[str, int]
    """The examples in the file now, by material."""


def line_to_teach(path: Path, source: str | None) -> Config:
    """The line's config, with the model that it runs and with the file of its examples, which may be yet to come."""
    line = effective_config(path, source)
    if not detector_of(line).card.class_agnostic:
        raise PicklineError(
            f"{line.name} runs {line.model.file}, which names its pieces itself, so examples would change nothing.\n"
            "Go back to the shipped detector, by `pickline model --back` or by taking model.file out of the config. "
            "Or fine-tune yours with `pickline train detector --init`."
        )
    return line.with_model(examples=str(examples_file(line)))


def require_free_camera(line: Config) -> None:
    """A network camera and a recording can serve a second program."""
    source = line.camera.source
    exclusive = Path(source).is_char_device() or ("://" in source and not source.lower().startswith("rtsp"))
    if exclusive and is_running(line.state_dir):
        raise PicklineError(f"{line.name} is running, and has the camera. Stop it first.")


def holds_photos(source: str) -> bool:
    return Path(source).is_dir() or is_photo(Path(source))


def detector_for(line: Config | None) -> Runner:
    return detector_of(line) if line else Runner(model_for("detector", None))


def teach(pieces: Iterable[TaughtPiece], file: Path, line: Config | None) -> Taught:
    """The file is checked before the first piece is asked for, since a batch cannot be fed again."""
    examples, embedder = Examples(file), embedder_of(line) if line else load_embedder()
    with examples.reserved():
        seen = _collected(pieces)
        before = sum(examples.counts().values())
        examples.add(seen)
    added = sum(examples.counts().values()) - before
    sheet = file.with_name(f"{file.stem}-sheet.jpg")
    write_whole(sheet, _sheet_of(seen))
    load_namer(embedder, file)  # so that the line starts without that work
    return Taught(str(file), str(sheet), dict(Counter(piece.material for piece in seen)), added, examples.counts())


def _collected(pieces: Iterable[TaughtPiece]) -> list[TaughtPiece]:
    # One more than fits is enough for the refusal, and bounds the memory.
    if seen := list(itertools.islice(pieces, MOST_EXAMPLES + 1)):
        return seen
    raise PicklineError(
        "No piece was seen, so nothing was added.\n"
        "Check with `pickline try` or `pickline predict --save` that the pieces are found."
    )


def _sheet_of(pieces: Sequence[TaughtPiece]) -> bytes:
    """One picture of each piece. Of more than fit, an even sample."""
    shown = list(_evenly(sorted(pieces, key=lambda piece: piece.material), MOST_TILES))
    close_ups = [decode_photo(piece.pictures[-1], piece.material) for piece in shown]
    return cv2.imencode(".jpg", contact_sheet(close_ups, [piece.material for piece in shown]))[1].tobytes()


def _evenly(pieces: Sequence[TaughtPiece], most: int) -> Iterator[TaughtPiece]:
    count = min(len(pieces), most)
    return (pieces[number * len(pieces) // count] for number in range(count))
