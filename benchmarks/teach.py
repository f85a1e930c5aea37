"""Teaches the second plant's materials from its single-material pictures, without their labels.

python benchmarks/teach.py $PICKLINE_DATA runs/teach [--keep]
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from line import PICKLINE, result_of

from pickline.datasets.evaluate import Trial
from pickline.datasets.read import read_dataset
from pickline.vision.detections import Detections
from pickline.vision.geometry import ious
from pickline.vision.model import Model
from pickline.vision.runner import Runner


def main(data: Path, out: Path, *keep: str) -> None:
    plant, home = data / "stacked-belt", data / "cyprus-belt"
    batches = ["wood", "--source", plant / "single-wood"]
    batches += [f"--also={name}={plant}/single-{name}" for name in ("brick", "concrete")]
    started_s = time.monotonic()
    print(result_of(*PICKLINE, "teach", *batches, *(["--keep", home] if keep else []), "--out", out, "--json"))
    print(f"{(time.monotonic() - started_s) / 60:.1f} minutes")
    for model in ("detector", out / "model.onnx"):
        for photos in (plant, home):
            trial = Trial.of(Runner(Model.load(model)), read_dataset(photos, "valid"))
            for title, accuracy in (("", trial.accuracy()), (", rubber ignored", without_rubber(trial).accuracy())):
                each = {name: figures.map50 for name, figures in accuracy.by_material.items()}
                print(f"{model} on {photos.name}{title}: {accuracy.figures}; {each}")


def without_rubber(trial: Trial) -> Trial:
    """Neither its pieces nor what is found on them count."""
    photos, results = [], []
    for photo, found in zip(trial.photos, trial.results, strict=True):
        rubber = np.reshape([label.box for label in photo.labels if label.material == "rubber"], (-1, 4))
        kept = ious(found.boxes, rubber).max(axis=1, initial=0) < 0.5
        photos.append(replace(photo, labels=tuple(label for label in photo.labels if label.material != "rubber")))
        results.append(Detections(found.boxes[kept], found.scores[kept]))
    return replace(trial, photos=photos, results=results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
