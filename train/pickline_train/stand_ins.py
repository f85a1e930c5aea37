"""Pictures that stand in for what a model knows, under the names that it gives their pieces."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.datasets.labels import Label
from pickline.datasets.masks import fill
from pickline.datasets.scenes import Scene
from pickline.datasets.surfaces import BELT_COLOURS, draw_belt
from pickline.twin.drawn import draw_piece
from pickline.vision.geometry import ious
from pickline_train.weights import Weights

DRAWN_PICTURES, MOST_REPAINTED = 24, 50
TINTS = (0, 5), (42, 40)
"""Lab's a and b: from grey to the reds and yellows of fired clay."""
LEAST_TINT_APART = 7

Picture = tuple[Image, Sequence[Label]]


def drawn(known: Weights) -> Iterator[Picture]:
    """The twin's pieces, for when there are no photos to rehearse on."""
    rng, side = np.random.default_rng(0), known.card.photo_side
    for number in range(DRAWN_PICTURES):
        scene = Scene(draw_belt(rng, (side, side // 2), BELT_COLOURS[number % len(BELT_COLOURS)]))
        for _ in range(14):
            scene.drop(rng, draw_piece(rng), 1 / (known.card.mm_per_px or 1.7), piled=False)
        yield from _named(scene.image, scene.outlined(), known)


def repainted(batches: Mapping[str, Sequence[Picture]], known: Weights) -> Iterator[tuple[int, int, Picture]]:
    """The batches' pieces in colours that no new material has, each picture with its batch's and its own number.

    Without them, a new material takes over all that is nearer to it than to the rest: brown wood takes red brick.
    Its own pieces are repainted only if there are no others, so that its shape and grain may count in any colour.
    """
    rng, old = np.random.default_rng(0), set(map(str.casefold, known.card.materials))
    new = [picture for name, pictures in batches.items() if name.casefold() not in old for picture in pictures]
    in_lab = ((_lab(image), labels) for image, labels in new)
    own = np.reshape([_tint(colours, _mask(colours, each)) for colours, labels in in_lab for each in labels], (-1, 2))
    tints = rng.uniform(*TINTS, (500, 2))
    tints = tints[np.linalg.norm(tints[:, None] - own, axis=2).min(axis=1, initial=99) > LEAST_TINT_APART]
    canvases = [
        (batch, number, picture)
        for batch, (name, pictures) in enumerate(batches.items())
        if name.casefold() in old or old.isdisjoint(map(str.casefold, batches))
        for number, picture in enumerate(pictures)
    ]
    for batch, number, (image, labels) in canvases[:: math.ceil(len(canvases) / MOST_REPAINTED)] if len(tints) else ():
        colours = _lab(image)
        for mask in (_mask(image, label) for label in labels):
            change = np.append(rng.uniform(-8, 8), rng.choice(tints) - _tint(colours, mask))
            colours += (mask[..., None] * change).astype(np.float32)
        painted = cv2.convertScaleAbs(cv2.cvtColor(colours, cv2.COLOR_Lab2BGR), alpha=255)
        yield from ((batch, number, picture) for picture in _named(painted, labels, known))


def _named(image: Image, labels: Sequence[Label], known: Weights) -> Iterator[Picture]:
    if labels and len(found := known.detect_photo(image, 0.05)):
        nearest = ious(np.array([label.box for label in labels]), found.boxes).argmax(axis=1)
        names = (known.card.materials[index] for index in found.materials[nearest])
        yield image, [replace(label, material=name) for label, name in zip(labels, names, strict=True)]


def _lab(image: Image) -> Floats:
    return cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_BGR2Lab)


def _mask(image: Image, label: Label) -> Floats:
    return fill((image.shape[1], image.shape[0]), label.polygons) / np.float32(255)


def _tint(colours: Floats, mask: Floats) -> Floats:
    return np.asarray(colours[mask > 0.5, 1:].mean(axis=0))
