"""A class-agnostic detector finds the pieces, and the line's namers name them."""

import numpy as np
import pytest

from pickline.twin.truth import Drive
from pickline.vision.card import PIECE, UNKNOWN
from pickline.vision.detections import Detections
from pickline.vision.line_models import Models
from tests.support.painted import (
    LENGTH,
    MATERIALS,
    WIDTH,
    ColourDetector,
    Painter,
    block,
    config,
    line_for,
    pieces_in,
    run,
)

STEADY = Drive.steady(600)
MIXED = [block(100, 60), block(130, 200, "tile"), block(420, 150, "concrete", 90, 70)]


class AgnosticDetector(ColourDetector):
    card = ColourDetector.card.model_copy(update={"materials": (PIECE,), "smallest_px": 8})

    def decode(self, image, min_score):
        found = super().decode(image, min_score)
        return Detections(found.boxes, found.best_scores[:, np.newaxis] if len(found) else np.zeros((0, 1)))


class ColourNamer:
    """It goes by the middle of the close-up, unless it has been given its answers."""

    size, materials = (32, 32), MATERIALS

    def __init__(self, renamed=PIECE, answers=()):
        self._renamed, self._answers, self.calls = renamed, list(answers), 0

    def renames(self, material):
        return material == self._renamed

    def name(self, close_up):
        self.calls += 1
        return self._answers.pop(0) if self._answers else (MATERIALS[close_up[16, 16].argmax()], 0.95)


def line_with(*namers):
    return line_for(config(speed_mm_s=600), AgnosticDetector(), namers)


def test_each_piece_is_named_once_and_the_review_gets_that_name():
    line, reviewed = line_with(namer := ColourNamer()), []
    line.reviewer = lambda piece, *_: reviewed.append((piece.material, piece.score))
    result = run(Painter(STEADY, MIXED), 2.5, line=line)
    assert result.each_once(), result.score
    assert ([(piece.score, piece.detected_as) for piece in result.pieces], namer.calls) == ([(0.95, None)] * 3, 3)
    assert reviewed == [(name, 0.95) for name in ("brick", "tile", "concrete")]
    assert line.window_detector.known_materials == [*MATERIALS, UNKNOWN]


@pytest.mark.parametrize(
    ("answers", "kept"),
    [
        ([("tile", 0.6), ("brick", 0.9)], ("brick", 0.9)),
        ([("tile", 0.65), (UNKNOWN, 0.45)], ("tile", 0.65)),
        ([("tile", 0.6), (UNKNOWN, 0.1)], (UNKNOWN, 0.1)),
        ([(UNKNOWN, 0.1)], (UNKNOWN, 0.1)),
    ],
)
def test_only_a_doubtful_piece_is_named_again_and_the_surer_name_is_kept(answers, kept):
    (piece,) = run(Painter(STEADY, [block(100)]), 2, line=line_with(namer := ColourNamer(answers=answers))).pieces
    assert ((piece.material, piece.score), namer.calls) == (kept, len(answers))


def test_a_classifier_renames_what_the_embedder_has_named():
    line, reviewed = line_with(ColourNamer(), ColourNamer("tile", [("glass", 0.8)])), []
    line.reviewer = lambda piece, *_: reviewed.append(piece.material)
    names = [(piece.material, piece.detected_as) for piece in run(Painter(STEADY, MIXED), 2.5, line=line).pieces]
    assert names == [("brick", None), ("glass", "tile"), ("concrete", None)]
    assert reviewed == ["brick", "tile", "concrete"]


def test_pieces_that_no_look_shows_whole_are_named_from_their_best_views():
    pieces = [block(-610, 60, "tile", 140), block(500, 160, "concrete", 900), block(1470, 260, "brick", 200)]
    named = run(Painter(STEADY, pieces), 2.5, line=line_with(ColourNamer())).pieces
    assert [piece.material for piece in named] == ["tile", "concrete", "brick"]


def test_no_piece_is_called_piece_when_the_line_changes_to_a_detector_of_materials():
    line, painter = line_with(ColourNamer()), Painter(STEADY, MIXED)
    frames = list(painter.frames(2.5))
    pieces = pieces_in(line, frames[:25])
    line.window_detector.adopt(Models(ColourDetector(), None, "colours", (LENGTH, WIDTH)))
    pieces += pieces_in(line, frames[25:])
    assert len(pieces) == len(MIXED)
    assert PIECE not in [piece.material for piece in pieces]
