"""Adds a batch or a labelled dataset to a file of examples, and checks the result."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pickline.config.effective import effective_config, examples_file
from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.teaching.confusions import Confusions, confusions_in
from pickline.teaching.sheet import sheet_beside, write_sheet
from pickline.vision.examples import MOST_EXAMPLES, Examples, TaughtPiece, load_embedder
from pickline.vision.line_models import detector_of, embedder_of
from pickline.vision.runner import Runner


@dataclass(frozen=True, slots=True)
class Taught:
    """What one `pickline teach` did."""

    examples: str
    sheet: str
    change: int
    """The number by which it can be undone."""
    pieces: dict[str, int]
    """The real pieces that it saw, by material."""
    added: int
    """The examples that were new."""
    totals: dict[str, int]
    """The examples in the file now, by material."""
    left_out: Confusions
    """Of all the pieces in the file."""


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


def embedder_for(line: Config | None) -> Runner:
    return embedder_of(line) if line else load_embedder()


def teach(pieces: Iterable[TaughtPiece], file: Path, line: Config | None) -> Taught:
    """The file is checked before the first piece is asked for, since a batch cannot be fed again."""
    examples = Examples(file)
    embedder = embedder_for(line)
    with examples.reserved():
        seen = _collected(pieces)
        count_before = sum(examples.counts().values())
        change = examples.add(seen)
    totals = examples.counts()
    write_sheet(sheet_beside(file), seen)
    return Taught(
        examples=str(file),
        sheet=str(sheet_beside(file)),
        change=change.id,
        pieces=dict(Counter(piece.material for piece in seen)),
        added=sum(totals.values()) - count_before,
        totals=totals,
        left_out=confusions_in(examples, embedder),
    )


def _collected(pieces: Iterable[TaughtPiece]) -> list[TaughtPiece]:
    # One more than fits is enough for the refusal, and bounds the memory.
    seen = list(itertools.islice(pieces, MOST_EXAMPLES + 1))
    if not seen:
        raise PicklineError(
            "No piece was seen, so nothing was added.\n"
            "Check with `pickline try` or `pickline predict --save` that the pieces are found."
        )
    # A photo that is there twice shows one piece.
    return list({piece.id: piece for piece in seen}.values())
