"""Each labelled piece beside what a model made of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pickline.arrays import Box, Ints
from pickline.datasets.labels import Photo
from pickline.geometry import best_pairs, ious
from pickline.vision.detections import Detections

if TYPE_CHECKING:
    from pickline.datasets.metrics.evaluate import Evaluation

FOUND_IOU = 0.5


@dataclass(frozen=True, slots=True)
class Pairing:
    """A label and the finding that matches it. `labelled` is None for a false finding, and `found` for a miss."""

    photo: Photo
    box: Box
    labelled: str | None
    found: str | None
    score: float


def pairings(evaluation: "Evaluation") -> list[Pairing]:
    """At the model's threshold, by the boxes' IoU and whatever the material. A classifier has its best name."""
    return evaluation.scorer.pairings(evaluation.photos, evaluation.results)


def confusion(evaluation: "Evaluation") -> Ints:
    """Pieces or pixels by label (rows) and finding (columns). Index 0 is the background."""
    return evaluation.scorer.confusion(evaluation.photos, evaluation.results)


def paired_by_boxes(photo: Photo, found: Detections, materials: Sequence[str]) -> Iterator[Pairing]:
    names = [materials[index] for index in found.materials]
    scores = found.best_scores.tolist()
    labelled_boxes = np.reshape([label.box for label in photo.labels], (-1, 4))
    row_of = best_pairs(ious(found.boxes, labelled_boxes), FOUND_IOU)
    for index, label in enumerate(photo.labels):
        if index in row_of:
            yield Pairing(photo, label.box, label.material, names[row_of[index]], scores[row_of[index]])
        else:
            yield Pairing(photo, label.box, label.material, None, 0)
    for row in sorted(set(range(len(found))) - set(row_of.values())):
        yield Pairing(photo, tuple(found.boxes[row].tolist()), None, names[row], scores[row])


def confusion_of_pairings(paired: Iterable[Pairing], materials: Sequence[str]) -> Ints:
    names = [None, *materials]
    counts = np.zeros((len(names), len(names)), int)
    for pairing in paired:
        counts[names.index(pairing.labelled), names.index(pairing.found)] += 1
    return counts
