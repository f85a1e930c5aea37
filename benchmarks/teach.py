"""Teaches two other plants' materials from 20 examples each of `train`, and names the pieces of `valid`.

python -m benchmarks.teach $PICKLINE_DATA [--detector FILE] [--embedder FILE]

It also teaches each material alone, to show what that costs the others, and times a file of 20,000 examples.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset
from pickline.geometry import best_pairs, cut_close_up, ious
from pickline.photos import decode_photo, read_photo
from pickline.teaching.from_photos import labelled_pieces
from pickline.vision.card import UNKNOWN
from pickline.vision.examples import MOST_EXAMPLES, Examples, TaughtPiece, load_embedder, load_namer
from pickline.vision.examples_watcher import ExamplesWatcher
from pickline.vision.model import Model
from pickline.vision.naming import Namer
from pickline.vision.runner import Runner

PLANTS = ("stacked-belt", "packaging-belt")
HOME = "cyprus-belt"
PER_MATERIAL = 20
DRAWS = 5
GROUP = 10
"""The pieces that an operator names at once."""
TIMED_ROUNDS = 5


@dataclass(frozen=True, slots=True)
class FoundPieces:
    """The pieces that the detector finds on `valid`: their labelled materials, and their embedded close-ups."""

    materials: Sequence[str]
    rows: Sequence[Floats]

    @classmethod
    def of(cls, plant: Path, detector: Runner, namer: Namer) -> "FoundPieces":
        found = list(found_in(read_dataset(plant, "valid"), detector, namer.size))
        return cls([material for material, _ in found], [namer.embed(close_up) for _, close_up in found])

    def without(self, material: str) -> "FoundPieces":
        others = [each != material for each in self.materials]
        return FoundPieces(
            list(itertools.compress(self.materials, others)), list(itertools.compress(self.rows, others))
        )

    def names(self, namer: Namer) -> list[str]:
        return [namer.decide(row, namer.own.by_material(row) if namer.own else None).material for row in self.rows]


def accuracy(data: Path, detector: Runner, embedder: Runner) -> None:
    untaught = load_namer(embedder)
    home = FoundPieces.of(data / HOME, detector, untaught)
    for plant in (HOME, *PLANTS):
        train = read_dataset(data / plant, "train")
        found = home if plant == HOME else FoundPieces.of(data / plant, detector, untaught)
        draws = [list(labelled_pieces(train, PER_MATERIAL, seed)) for seed in range(DRAWS)]
        namers = [taught(embedder, pieces) for pieces in draws]
        report(f"{plant}, untaught", found, [untaught])
        report(f"{plant}, taught", found, namers)
        if plant != HOME:
            report(f"{HOME}, taught {plant}", home, namers)
        for material in sorted(set(found.materials)):
            alone = [taught(embedder, [piece for piece in pieces if piece.material == material]) for pieces in draws]
            report(f"  all but {material}, untaught", found.without(material), [untaught])
            report(f"  all but {material}, taught only that", found.without(material), alone)


def found_in(dataset: Dataset, detector: Runner, size: Size) -> Iterator[tuple[str, Image]]:
    """Each found piece's material and close-up, at IoU 0.5, as `pickline evaluate` pairs them."""
    for photo in dataset.photos:
        image = read_photo(photo.path)
        boxes = detector.detect_photo(image).boxes
        labelled = np.reshape([label.box for label in photo.labels], (-1, 4))
        for label, row in best_pairs(ious(boxes, labelled), 0.5).items():
            yield photo.labels[label].material, cut_close_up(image, boxes[row].tolist(), size)


def taught(embedder: Runner, pieces: Sequence[TaughtPiece]) -> Namer:
    with tempfile.TemporaryDirectory() as folder:
        examples = Examples(Path(folder, "examples.sqlite"))
        examples.add(pieces)
        return load_namer(embedder, examples.path)


def report(title: str, found: FoundPieces, namers: list[Namer]) -> None:
    """The mean over the namers."""
    names = np.array([found.names(namer) for namer in namers])
    rights = (names == np.array(found.materials)).mean(axis=1)
    right = rights.mean()
    unknown = (names == UNKNOWN).mean()
    spread = f" ({rights.min():.1%} to {rights.max():.1%})" if len(namers) > 1 else ""
    shares = f"{right:.1%} named right{spread}, {1 - right - unknown:.1%} wrong, {unknown:.1%} unknown"
    print(f"{title}: of {len(found.rows)} found, {shares}", flush=True)


def speed(data: Path, embedder: Runner) -> None:
    """The examples are the Cyprus pieces, each at several exposures. All times are CPU time."""
    pieces = list(labelled_pieces(read_dataset(data / HOME, "train")))
    close_ups = [decode_photo(piece.pictures[0], piece.material) for piece in pieces]
    varied = (
        TaughtPiece.of(piece.material, [(close_up * (1 - step / 40)).astype(np.uint8)])
        for step in itertools.count()
        for piece, close_up in zip(pieces, close_ups, strict=True)
    )
    namers = {0: load_namer(embedder)}
    with tempfile.TemporaryDirectory() as folder:
        examples = Examples(Path(folder, "examples.sqlite"))
        watcher = ExamplesWatcher(namers[0], examples.path)
        for count in (80, 2000, MOST_EXAMPLES):
            examples.add(list(itertools.islice(varied, count - max(namers) - GROUP)))
            watcher.poll()
            examples.add(list(itertools.islice(varied, GROUP)))
            started_s = time.process_time()
            namer = watcher.poll()
            print(f"{count} examples: a line follows {GROUP} new ones in {time.process_time() - started_s:.2f} s")
            assert namer
            namers[count] = namer
        started_s = time.process_time()
        load_namer(embedder, examples.path)
        print(f"The full file has {examples.path.stat().st_size / 1e6:.0f} MB", end=", ")
        print(f"and loads in {time.process_time() - started_s:.1f} s")
    _time_naming(namers, close_ups[:200])


def _time_naming(namers: dict[int, Namer], close_ups: Sequence[Image]) -> None:
    """In turns, so that the machine's load falls on all alike."""
    times_ms: dict[int, list[float]] = {count: [] for count in namers}
    for _ in range(TIMED_ROUNDS):
        for count, namer in namers.items():
            started_s = time.process_time()
            for close_up in close_ups:
                namer.name(close_up)
            times_ms[count].append(1000 * (time.process_time() - started_s) / len(close_ups))
    for count, times in times_ms.items():
        print(f"{count} examples: {statistics.median(times):.2f} ms to name a piece")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--detector", default="detector")
    parser.add_argument("--embedder", default="embedder")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    arguments = parser.parse_args()
    if arguments.only != "speed":
        accuracy(arguments.data, Runner(Model.load(arguments.detector), threads=1), load_embedder(arguments.embedder))
    if arguments.only != "accuracy":
        speed(arguments.data, load_embedder(arguments.embedder))
