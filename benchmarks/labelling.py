"""How well `pickline data label` labels photos whose labels it does not see.

Example: python -m benchmarks.labelling $PICKLINE_DATA/stacked-belt/valid
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Label, Photo
from pickline.datasets.masks import confusion_of, label_iou, measure_masks, painted_classes
from pickline.geometry import best_pairs, ious
from pickline_train.labelling.job import LabellingModels, label_dataset


def matched(truth: Photo, made: Photo) -> list[tuple[Label, Label]]:
    """By the boxes' IoU of 0.5, so that the outlines have no say in which pieces count as found."""
    boxes = np.reshape([label.box for label in made.labels], (-1, 4))
    true_boxes = np.reshape([label.box for label in truth.labels], (-1, 4))
    return [(truth.labels[true], made.labels[row]) for true, row in best_pairs(ious(boxes, true_boxes), 0.5).items()]


def figures(photos: list[tuple[Photo, Photo]], materials: list[str]) -> dict[str, Any]:
    pairs = [pair for truth, made in photos for pair in matched(truth, made)]
    mask_ious = [label_iou(*pair) for pair in pairs]
    confusions = [
        confusion_of(truth, painted_classes(made.size, made.labels, materials), materials) for truth, made in photos
    ]
    wrong = Counter(f"{true.material} as {made.material}" for true, made in pairs if true.material != made.material)
    return {
        "photos": len(photos),
        "labelled_pieces": sum(len(truth.labels) for truth, _ in photos),
        "labels_made": sum(len(made.labels) for _, made in photos),
        "found": len(pairs),
        "mean_mask_iou": round(float(np.mean(mask_ious)), 3),
        "median_mask_iou": round(float(np.median(mask_ious)), 3),
        "named_right": len(pairs) - wrong.total(),
        "named_wrong": dict(wrong.most_common()),
        **measure_masks(confusions, materials).model_dump(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="one folder of photos with outlines")
    parser.add_argument("--out", type=Path, help="keep the labels and their sheet in this new folder")
    arguments = parser.parse_args()
    truth = read_dataset(arguments.data, "valid")
    models = LabellingModels({material: [material] for material in truth.materials})
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch, "labelled")
        start = time.process_time()
        label_dataset(arguments.data, out, models, relabel=True)
        seconds = time.process_time() - start
        made = {photo.path.name: photo for photo in read_dataset(out, "valid").photos}
    result = figures([(photo, made[photo.path.name]) for photo in truth.photos], list(truth.materials))
    print(json.dumps(result | {"cpu_s_a_photo": round(seconds / len(truth.photos), 1)}, indent=1))


if __name__ == "__main__":
    main()
