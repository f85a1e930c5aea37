"""The dataset for teaching: batches with automatic labels, and something of what the model knows already."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import yaml

from pickline.arrays import Image
from pickline.datasets.batch import LEAST_PICTURES, label_batch
from pickline.datasets.labels import Dataset, Label
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.photos import read_photo
from pickline.vision.geometry import PADDING, close_up, project, resize, warp
from pickline_train.stand_ins import Picture, drawn, repainted
from pickline_train.weights import Weights

LEAST_PIECES, MOST_KEPT = 5, 300
TILE, SHEET_COLUMNS, MOST_SHOWN = 96, 16, 160


def labelled(material: str, images: Sequence[Image]) -> list[Picture]:
    if len(images) < LEAST_PICTURES or len({image.shape for image in images}) > 1:
        raise PicklineError(f"{material}: give {LEAST_PICTURES} or more pictures, all from one fixed camera.")
    pictures = list(zip(images, label_batch(images, material), strict=True))
    if (count := sum(len(labels) for _, labels in pictures)) < LEAST_PIECES:
        raise PicklineError(
            f"{material}: only {count} pieces stand out from the belt, and it takes {LEAST_PIECES}.\n"
            "Feed more, so that they lie apart. Pieces of the belt's own colour need labels, and `pickline train`."
        )
    return list(pictures)


def write_lesson(folder: Path, batches: Mapping[str, list[Picture]], known: Weights, keep: Dataset | None) -> None:
    """In YOLO's format."""
    spellings = {name.casefold(): name for name in (*(keep.materials if keep else ()), *batches, *known.card.materials)}
    names, side = list(spellings), known.card.photo_side
    for name, (image, labels) in _pictures(batches, known, keep):
        # Training takes a photo's long side for its scale.
        size = max(image.shape[1], side if max(image.shape) < side else 0), image.shape[0]
        image = cv2.copyMakeBorder(image, 0, 0, 0, size[0] - image.shape[1], cv2.BORDER_CONSTANT, value=(PADDING,) * 3)
        rows = (" ".join(map(str, (names.index(each.material.casefold()), *_numbers(each, size)))) for each in labels)
        write_whole(folder / f"images/train/{name}.png", cv2.imencode(".png", image)[1].tobytes())
        write_whole(folder / f"labels/train/{name}.txt", "\n".join(rows).encode())
    write_whole(folder / "data.yaml", yaml.safe_dump({"names": list(spellings.values())}).encode())


def _pictures(
    batches: Mapping[str, list[Picture]], known: Weights, keep: Dataset | None
) -> Iterator[tuple[str, Picture]]:
    """A picture and its repainted copy share the part of their names before `.rf.`, and so are held out together."""
    for batch, pictures in enumerate(batches.values()):
        yield from ((f"{batch}-{number}.rf.batch-{batch}", picture) for number, picture in enumerate(pictures))
    yield from ((f"{batch}-{number}.rf.repainted", picture) for batch, number, picture in repainted(batches, known))
    yield from ((f"known-{number}", each) for number, each in enumerate(_kept(keep, known) if keep else drawn(known)))


def sheet_of(batches: Mapping[str, list[Picture]]) -> bytes:
    """What was taken for each material, as a PNG."""
    rows = []
    for material, pictures in batches.items():
        pieces = [(image, label) for image, labels in pictures for label in labels]
        tiles = [_tile(*piece) for piece in pieces[:: math.ceil(len(pieces) / MOST_SHOWN)]]
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % SHEET_COLUMNS)
        title = np.zeros((32, TILE * SHEET_COLUMNS, 3), np.uint8)
        cv2.putText(
            title, f"{material}: {len(pieces)} pieces, automatic labels", (6, 22), 0, 0.6, (255,) * 3, 1, cv2.LINE_AA
        )
        rows += [title, *(np.hstack(tiles[at : at + SHEET_COLUMNS]) for at in range(0, len(tiles), SHEET_COLUMNS))]
    return cv2.imencode(".png", np.vstack(rows))[1].tobytes()


def _tile(image: Image, label: Label) -> Image:
    matrix = close_up(label.box, (TILE, TILE))
    outline = project(matrix, label.polygons[0]).astype(np.int32)
    return cv2.polylines(warp(image, matrix, (TILE, TILE), 0), [outline], True, (80, 255, 80))


def _numbers(label: Label, size: tuple[int, int]) -> list[float]:
    if len(label.polygons) == 1:
        return list((label.polygons[0] / size).clip(0, 1).round(5).ravel())
    start, end = np.reshape(label.box, (2, 2)) / size
    return [*(start + end) / 2, *(end - start)]


def _kept(keep: Dataset, known: Weights) -> Iterator[Picture]:
    for photo in keep.photos[:: math.ceil(len(keep.photos) / MOST_KEPT)]:
        size = known.card.size_for_photo(photo.size)
        yield (
            resize(read_photo(photo.path), size),
            [label.scaled(max(size) / max(photo.size)) for label in photo.labels],
        )
