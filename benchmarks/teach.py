"""Teaches two other plants' materials from 20 examples each of `train`, and names the pieces of `valid`.

python benchmarks/teach.py $PICKLINE_DATA [--detector FILE] [--embedder FILE]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from pickline.datasets.evaluate import Trial
from pickline.datasets.found import Shares
from pickline.datasets.labels import Dataset
from pickline.datasets.mistakes import pairings
from pickline.datasets.read import read_dataset
from pickline.teaching.from_photos import labelled_pieces
from pickline.vision.examples import Examples, load_embedder, load_namer
from pickline.vision.model import Model
from pickline.vision.naming import Namer
from pickline.vision.runner import Runner

PLANTS, HOME = ("stacked-belt", "packaging-belt"), "cyprus-belt"
PER_MATERIAL, DRAWS = 20, 5


def main(data: Path, detector: Runner, embedder: Runner) -> None:
    home = read_dataset(data / HOME, "valid")
    report(f"{HOME}, untaught", [shares_of(detector, load_namer(embedder), home)])
    for plant in PLANTS:
        train, valid = (read_dataset(data / plant, split) for split in ("train", "valid"))
        started_s = time.process_time()
        namers = [taught(embedder, train, seed) for seed in range(DRAWS)]
        print(f"{plant}: {(time.process_time() - started_s) / DRAWS:.1f} s of CPU to cut, store and embed one draw")
        report(f"{plant}, untaught", [shares_of(detector, load_namer(embedder), valid)])
        report(f"{plant}, taught", [shares_of(detector, namer, valid) for namer in namers])
        report(f"{HOME}, taught {plant}", [shares_of(detector, namer, home) for namer in namers])


def taught(embedder: Runner, train: Dataset, seed: int) -> Namer:
    with tempfile.TemporaryDirectory() as folder:
        examples = Examples(Path(folder, "examples.sqlite"))
        examples.add(list(labelled_pieces(train, PER_MATERIAL, seed)))
        return load_namer(embedder, examples.path)


def shares_of(detector: Runner, namer: Namer, dataset: Dataset) -> Shares:
    return Shares.of([each for each in pairings(Trial.of(detector, dataset, namer=namer)) if each.labelled])


def report(title: str, draws: list[Shares]) -> None:
    """The mean of the draws."""
    right = [each.named_right for each in draws]
    spread = f" ({min(right):.1%} to {max(right):.1%})" if len(draws) > 1 else ""
    wrong = statistics.mean(each.named_wrong for each in draws)
    unknown = statistics.mean(each.unknown for each in draws)
    print(
        f"{title}: {draws[0].found:.1%} of {draws[0].pieces} found; of those {statistics.mean(right):.1%} named right"
        f"{spread}, {wrong:.1%} wrong, {unknown:.1%} unknown",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--detector", default="detector")
    parser.add_argument("--embedder", default="embedder")
    arguments = parser.parse_args()
    main(arguments.data, Runner(Model.load(arguments.detector), threads=1), load_embedder(arguments.embedder))
