"""Teaches two other plants' materials from 20 examples each of `train`, and names the pieces of `valid`.

python benchmarks/teach.py $PICKLINE_DATA [--detector FILE] [--embedder FILE]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pickline.arrays import Image, Size
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset
from pickline.geometry import best_pairs, cut_close_up, ious
from pickline.photos import read_photo
from pickline.teaching.from_photos import labelled_pieces
from pickline.vision.card import UNKNOWN
from pickline.vision.examples import Examples, load_embedder, load_namer
from pickline.vision.model import Model
from pickline.vision.naming import Namer
from pickline.vision.runner import Runner

PLANTS, HOME = ("stacked-belt", "packaging-belt"), "cyprus-belt"
PER_MATERIAL, DRAWS = 20, 5

Found = list[tuple[str, Image]]
"""Each found piece's labelled material, and its close-up by the detector's box."""


def main(data: Path, detector: Runner, embedder: Runner) -> None:
    untaught = load_namer(embedder)
    home = list(found_in(read_dataset(data / HOME, "valid"), detector, untaught.size))
    report(f"{HOME}, untaught", home, [untaught])
    for plant in PLANTS:
        train = read_dataset(data / plant, "train")
        found = list(found_in(read_dataset(data / plant, "valid"), detector, untaught.size))
        started_s = time.process_time()
        namers = [taught(embedder, train, seed) for seed in range(DRAWS)]
        print(f"{plant}: {(time.process_time() - started_s) / DRAWS:.1f} s of CPU to cut, store and embed one draw")
        report(f"{plant}, untaught", found, [untaught])
        report(f"{plant}, taught", found, namers)
        report(f"{HOME}, taught {plant}", home, namers)


def found_in(dataset: Dataset, detector: Runner, size: Size) -> Iterator[tuple[str, Image]]:
    """At IoU 0.5, as `pickline evaluate` pairs them."""
    for photo in dataset.photos:
        image = read_photo(photo.path)
        boxes = detector.detect_photo(image).boxes
        labelled = np.reshape([label.box for label in photo.labels], (-1, 4))
        for label, row in best_pairs(ious(boxes, labelled), 0.5).items():
            yield photo.labels[label].material, cut_close_up(image, boxes[row].tolist(), size)


def taught(embedder: Runner, train: Dataset, seed: int) -> Namer:
    with tempfile.TemporaryDirectory() as folder:
        examples = Examples(Path(folder, "examples.sqlite"))
        examples.add(list(labelled_pieces(train, PER_MATERIAL, seed)))
        return load_namer(embedder, examples.path)


def report(title: str, found: Found, namers: list[Namer]) -> None:
    """The mean over the namers."""
    truth = np.array([material for material, _ in found])
    names = np.array([[namer.name(close_up)[0] for _, close_up in found] for namer in namers])
    rights, unknown = (names == truth).mean(axis=1), (names == UNKNOWN).mean()
    right = statistics.mean(rights)
    spread = f" ({rights.min():.1%} to {rights.max():.1%})" if len(namers) > 1 else ""
    shares = f"{right:.1%} named right{spread}, {1 - right - unknown:.1%} wrong, {unknown:.1%} unknown"
    print(f"{title}: of {len(found)} found, {shares}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--detector", default="detector")
    parser.add_argument("--embedder", default="embedder")
    arguments = parser.parse_args()
    main(arguments.data, Runner(Model.load(arguments.detector), threads=1), load_embedder(arguments.embedder))
