"""Whether two forms of one model find the same. It needs no labels, no torch and no onnx."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.datasets.synthetic.scenes import Scene
from pickline.datasets.synthetic.surfaces import BELT_COLOURS, draw_belt
from pickline.geometry import ious, resize
from pickline.photos import photos_in, read_photo
from pickline.twin.drawn import draw_piece
from pickline.vision.card import Card
from pickline.vision.predictor import Predictor

PICTURES, PIECES = 12, 150
LEAST_PIECES_ALIKE, LEAST_PIXELS_ALIKE = 0.97, 0.99
SURE_BY, SAME_IOU, MOST_SCORE_CHANGE = 0.1, 0.85, 0.1


def pictures_for(card: Card, size: Size, photos: Path | None) -> Iterator[Image]:
    """Parts of the user's photos at the model's scale, or else the twin's pieces on its belts."""
    rng = np.random.default_rng(0)
    for path in photos_in(photos)[:100] if photos else ():
        image = read_photo(path)
        image = resize(image, card.size_for_photo((image.shape[1], image.shape[0])))
        tiled = np.tile(image, (math.ceil(size[1] / image.shape[0]), math.ceil(size[0] / image.shape[1]), 1))
        x, y = (tiled.shape[1] - size[0]) // 2, (tiled.shape[0] - size[1]) // 2
        yield np.ascontiguousarray(tiled[y : y + size[1], x : x + size[0]])
    for number in range(0 if photos else PICTURES):
        scene = Scene(draw_belt(rng, size, BELT_COLOURS[number % len(BELT_COLOURS)], 1))
        for _ in range(PIECES // PICTURES):
            scene.drop(rng, draw_piece(rng), 1 / (card.mm_per_px or 1.7), piled=False)
        yield scene.image


def difference(original: Predictor, other: Predictor, pictures: Iterable[Image]) -> str | None:
    """In words, or None if they agree."""
    alike = total = 0
    changes = []
    for picture in pictures:
        first, second = original.run(picture).copy(), other.run(picture)
        if not np.isfinite(second).all():
            return "its output is not finite"
        if original.card.task == "detect":
            matches = _matches(original, first, other, second) + _matches(other, second, original, first)
            # This shows a broken network even where there is nothing to find.
            changes.append(abs(_top_scores(original, first) - _top_scores(other, second)).mean())
        elif original.card.task != "segment":
            matches = []
            changes.append(abs(_scores(original, picture) - _scores(other, picture)).max())
        else:
            matches = (first.argmax(axis=0) == second.argmax(axis=0)).ravel().tolist()
        alike, total = alike + sum(matches), total + len(matches)
    what, least = ("pieces", LEAST_PIECES_ALIKE) if changes else ("pixels", LEAST_PIXELS_ALIKE)
    if alike < least * total:
        return f"only {alike} of {total} {what} come out alike"
    return f"its scores differ by {max(changes):.2f}" if max(changes, default=0) > MOST_SCORE_CHANGE else None


def _scores(model: Predictor, picture: Image) -> Floats:
    """A classifier's chances, or an embedder's similarities. For masks, their share of the picture and best scores."""
    if model.card.task == "embed":
        return model.run(picture).copy()
    if model.card.task == "classify":
        return model.classify(picture)[0]
    found = sorted(model.instances_in(picture, 0.01), key=lambda each: -each.score)
    covered = sum(each.score * int(each.mask.sum()) for each in found) / picture[..., 0].size
    return np.array([covered, *[*(each.score for each in found), *[0] * 10][:10]])


def _top_scores(model: Predictor, output: Floats) -> Floats:
    return np.sort(output[:, 4] if model.gives_rows else output[4:].max(axis=0))[-10:]


def _matches(one: Predictor, output: Floats, other: Predictor, its_output: Floats) -> list[bool]:
    """For each piece that one is sure of, whether the other has it in the same place, with about the same score."""
    sure, found = one.decode(output, one.card.min_score + SURE_BY), other.decode(its_output, one.card.min_score / 2)
    near = sure.best_scores[:, None] - 2 * SURE_BY <= found.scores[:, sure.materials].T
    return [bool(row.any()) for row in (ious(sure.boxes, found.boxes) >= SAME_IOU) & near]
