"""Each labelled piece beside what a model made of it."""

from dataclasses import dataclass

import numpy as np

from pickline.arrays import Box, Ints
from pickline.datasets.labels import Photo
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.geometry import best_pairs, ious


@dataclass(frozen=True, slots=True)
class Pairing:
    """`labelled` is None for a ghost, and `found` for a miss."""

    photo: Photo
    box: Box
    labelled: str | None
    found: str | None
    score: float


def pairings(trial: Evaluation) -> list[Pairing]:
    """At the model's threshold, by the boxes' IoU 0.5 and whatever the material. A classifier has its best name."""
    if trial.card.names_close_ups:
        return [
            Pairing(
                photo, label.box, label.material, trial.materials[probabilities.argmax()], float(probabilities.max())
            )
            for photo, said in zip(trial.photos, trial.results, strict=True)
            for label, (probabilities, _) in zip(photo.labels, said, strict=True)
        ]
    rows = []
    for photo, detections in zip(trial.photos, trial.results, strict=True):
        found = detections.above(trial.card.min_score)
        names, scores = [trial.materials[index] for index in found.materials], found.best_scores.tolist()
        pairs = best_pairs(ious(found.boxes, np.reshape([label.box for label in photo.labels], (-1, 4))), 0.5)
        for index, label in enumerate(photo.labels):
            said = (names[pairs[index]], scores[pairs[index]]) if index in pairs else (None, 0)
            rows.append(Pairing(photo, label.box, label.material, *said))
        ghosts = sorted(set(range(len(found))) - set(pairs.values()))
        rows += [Pairing(photo, tuple(found.boxes[row].tolist()), None, names[row], scores[row]) for row in ghosts]
    return rows


def confusion(trial: Evaluation) -> Ints:
    """Pieces or pixels by label (rows) and finding (columns). Index 0 is the background."""
    if trial.card.task == "segment":
        return np.asarray(np.sum(trial.results, axis=0))
    names = [None, *trial.materials]
    counts = np.zeros((len(names), len(names)), int)
    for pairing in pairings(trial):
        counts[names.index(pairing.labelled), names.index(pairing.found)] += 1
    return counts
