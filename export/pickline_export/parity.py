"""Whether two forms of one model find the same. It needs no labels, no torch and no onnx."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.datasets.synthetic.drawn import draw_piece
from pickline.datasets.synthetic.scenes import Scene
from pickline.datasets.synthetic.surfaces import BELT_COLOURS, draw_belt
from pickline.geometry import ious, resize
from pickline.photos import photos_in, read_photo
from pickline.vision.card import Card
from pickline.vision.predictor import Predictor

PICTURES = 12
PIECES = 150
MOST_PHOTOS = 100
USUAL_MM_PER_PX = 1.7
LEAST_ALIKE = {"pieces": 0.97, "pixels": 0.99}
SURE_BY = 0.1
SAME_IOU = 0.85
MOST_SCORE_CHANGE = 0.1
BEST_SCORES = 10


def pictures_for(card: Card, size: Size, photos: Path | None) -> Iterator[Image]:
    """Parts of the user's photos at the model's scale, or else drawn pieces on drawn belts."""
    return _parts_of_photos(card, size, photos) if photos else _drawn_pictures(card, size)


def _parts_of_photos(card: Card, size: Size, photos: Path) -> Iterator[Image]:
    width, height = size
    for path in photos_in(photos)[:MOST_PHOTOS]:
        image = read_photo(path)
        image = resize(image, card.size_for_photo((image.shape[1], image.shape[0])))
        tiled = np.tile(image, (math.ceil(height / image.shape[0]), math.ceil(width / image.shape[1]), 1))
        x = (tiled.shape[1] - width) // 2
        y = (tiled.shape[0] - height) // 2
        yield np.ascontiguousarray(tiled[y : y + height, x : x + width])


def _drawn_pictures(card: Card, size: Size) -> Iterator[Image]:
    rng = np.random.default_rng(0)
    for number in range(PICTURES):
        scene = Scene(draw_belt(rng, size, BELT_COLOURS[number % len(BELT_COLOURS)], 1))
        for _ in range(PIECES // PICTURES):
            scene.drop(rng, draw_piece(rng), 1 / (card.mm_per_px or USUAL_MM_PER_PX), piled=False)
        yield scene.image


@dataclass(frozen=True, slots=True)
class _Output:
    """What one form of the model made of a picture."""

    model: Predictor
    picture: Image
    values: Floats


@dataclass(frozen=True, slots=True)
class _Agreement:
    """How alike two outputs for one picture are."""

    score_change: float = 0
    alike: int = 0
    total: int = 0
    unit: str = "pieces"


def difference(original: Predictor, other: Predictor, pictures: Iterable[Image]) -> str | None:
    """In words, or None if they agree."""
    compare = _COMPARISONS[original.card.task]
    agreements = []
    for picture in pictures:
        first = _Output(original, picture, original.run(picture).copy())
        second = _Output(other, picture, other.run(picture).copy())
        if not np.isfinite(second.values).all():
            return "its output is not finite"
        agreements.append(compare(first, second))
    alike = sum(each.alike for each in agreements)
    total = sum(each.total for each in agreements)
    if total and alike < LEAST_ALIKE[agreements[0].unit] * total:
        return f"only {alike} of {total} {agreements[0].unit} come out alike"
    change = max((each.score_change for each in agreements), default=0)
    return f"its scores differ by {change:.2f}" if change > MOST_SCORE_CHANGE else None


def _by_boxes(first: _Output, second: _Output) -> _Agreement:
    matches = _matches(first, second) + _matches(second, first)
    # This shows a broken network even where there is nothing to find.
    change = abs(_top_scores(first) - _top_scores(second)).mean()
    return _Agreement(change, sum(matches), len(matches))


def _matches(one: _Output, other: _Output) -> list[bool]:
    """For each piece that one is sure of, whether the other has it in the same place, with about the same score."""
    min_score = one.model.card.min_score
    sure = one.model.decode(one.values, min_score + SURE_BY)
    found = other.model.decode(other.values, min_score / 2)
    near = sure.best_scores[:, None] - 2 * SURE_BY <= found.scores[:, sure.materials].T
    return [bool(row.any()) for row in (ious(sure.boxes, found.boxes) >= SAME_IOU) & near]


def _top_scores(output: _Output) -> Floats:
    scores = output.values[:, 4] if output.model.gives_rows else output.values[4:].max(axis=0)
    return np.sort(scores)[-BEST_SCORES:]


def _by_pixels(first: _Output, second: _Output) -> _Agreement:
    same = first.values.argmax(axis=0) == second.values.argmax(axis=0)
    return _Agreement(alike=int(same.sum()), total=same.size, unit="pixels")


def _by_scores(scores_of: Callable[[_Output], Floats]) -> Callable[[_Output, _Output], _Agreement]:
    return lambda first, second: _Agreement(abs(scores_of(first) - scores_of(second)).max())


def _mask_scores(output: _Output) -> Floats:
    """The masks' share of the picture, weighted by their scores, and then the best scores."""
    found = output.model.instances_in(output.picture, 0.01)
    covered = sum(each.score * int(each.mask.sum()) for each in found) / output.picture[..., 0].size
    scores = sorted((each.score for each in found), reverse=True) + [0.0] * BEST_SCORES
    return np.array([covered, *scores[:BEST_SCORES]])


_COMPARISONS = {
    "detect": _by_boxes,
    "segment": _by_pixels,
    "instances": _by_scores(_mask_scores),
    "classify": _by_scores(lambda output: output.values[: len(output.model.card.materials)]),
    "embed": _by_scores(lambda output: output.values),
}
