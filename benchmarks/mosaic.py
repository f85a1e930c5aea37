"""Tiling, on 20-megapixel mosaics of cyprus-belt/valid: its cost in accuracy, and the survey's time and memory.

python -m benchmarks.mosaic MODEL.onnx
"""

import argparse
import functools
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Image
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset, Label, Photo
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.geometry import PADDING, areas, overlaps
from pickline.photos import read_photo
from pickline.vision.card import Card
from pickline.vision.instances import Instance
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import model_for
from pickline.vision.tiles import TILE_PX, in_tiles
from tests.survey.flights import pose_at, save

SIZE = (5472, 3648)
ACROSS = 5
LAYOUTS = 3
TINY_TILE_PX = 160


class TinyTiles(Runner):
    """A runner with tiles so small that many pieces are longer than the overlap, as a boom may be."""

    def instances_photo(self, image: Image, min_score: float) -> list[Instance]:
        find = functools.partial(self.instances_in, min_score=min_score)
        return in_tiles(find, image, self.card.longest_px, self.card.min_score, TINY_TILE_PX)


def mosaics_of(photos: Sequence[Photo], folder: Path) -> Iterator[Photo]:
    """Each layout holds every photo once, shuffled and at random offsets. BMP keeps their pixels as they are."""
    random = np.random.default_rng(0)
    cell = np.array(SIZE) // ACROSS
    for layout in range(LAYOUTS):
        for number, chosen in enumerate(np.array_split(random.permutation(photos), -(-len(photos) // ACROSS**2))):
            image = np.full((*SIZE[::-1], 3), PADDING, np.uint8)
            labels = []
            for photo, place in zip(chosen, itertools.product(range(ACROSS), repeat=2), strict=False):
                corner = cell * place + random.integers(0, cell - photo.size + 1)
                x, y = corner
                image[y : y + photo.size[1], x : x + photo.size[0]] = read_photo(photo.path)
                labels += [
                    Label(each.material, tuple(np.tile(corner, 2) + each.box), tuple(p + corner for p in each.polygons))
                    for each in photo.labels
                ]
            path = folder / f"{layout}-{number}.bmp"
            cv2.imwrite(path, image)
            yield Photo(path, SIZE, tuple(labels))


def cut_by_tiles(photos: Sequence[Photo], card: Card, tile_px: int) -> str:
    width, height = photos[0].size
    tiles = []
    places = np.arange(width * height, dtype=np.int32).reshape(height, width)

    def note(tile: np.ndarray) -> list[None]:
        y, x = divmod(tile[0, 0], width)
        tiles.append((x, y, x + tile.shape[1], y + tile.shape[0]))
        return []

    in_tiles(note, places, card.longest_px, card.min_score, tile_px)
    boxes = np.array([label.box for photo in photos for label in photo.labels])
    shares = overlaps(boxes, np.array(tiles)) / areas(boxes)[:, None]
    cut = ((shares > 0) & (shares < 0.999)).any(axis=1).sum()
    never_whole = (shares.max(axis=1) < 0.999).sum()
    return f"{len(tiles)} tiles; of {len(boxes)} pieces an edge cuts {cut}, and {never_whole} are whole in no tile"


def time_survey(model: str, mosaic: Photo, count: int, folder: Path) -> None:
    """The photos are one JPEG with a drone's tags, so that they are placed and matched too."""
    image = read_photo(mosaic.path)
    photos = [save(folder / f"{number}.jpg", image, pose_at(0.1 * number)) for number in range(count)]
    command = [sys.executable, "-m", "pickline", "survey", *photos, "--model", model, "--out", folder / "survey"]
    command.append("--json")
    started_s = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(
        f"survey of {count} x 20 megapixels, start to exit: {time.monotonic() - started_s:.2f} s, "
        f"{usage.ru_utime + usage.ru_stime:.2f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB; "
        f"{json.load(process.stdout)['machines']} counted of {len(mosaic.labels)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an instance model trained on cyprus-belt/train, with no --zoom")
    parser.add_argument("--threads", type=int, help="for the accuracy; the survey takes its default")
    options = parser.parse_args()
    valid = read_dataset(Path(os.environ["PICKLINE_DATA"], "cyprus-belt"), "valid")
    with tempfile.TemporaryDirectory() as name:
        mosaics = Dataset(tuple(mosaics_of(valid.photos, Path(name))), valid.materials)
        # First, since a child's peak memory counts its parent's.
        for count in (1, 6):
            time_survey(options.model, mosaics.photos[0], count, Path(name))
        runner = Runner(model_for(options.model, None), threads=options.threads)
        print(f"{runner.card.precision} on {runner.runtime}; mask mAP50, mAP50-95")
        for title, model, dataset, tile_px in (
            ("untiled", runner, valid, TILE_PX),
            ("mosaics", runner, mosaics, TILE_PX),
            ("photos in tiny tiles", TinyTiles(runner.model, threads=options.threads), valid, TINY_TILE_PX),
        ):
            accuracy = Evaluation.of(model, dataset).accuracy()
            cut = cut_by_tiles(dataset.photos, runner.card, tile_px)
            print(f"{title}: {accuracy.map50:.4f}, {accuracy.map50_95:.4f} ({cut})")


if __name__ == "__main__":
    main()
