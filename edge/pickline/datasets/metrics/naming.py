"""How well a classifier names pieces."""

import math
from collections.abc import Sequence

import numpy as np

from pickline.arrays import Floats, Ints
from pickline.datasets.labels import Photo
from pickline.roc import area_under, roc
from pickline.vision.accuracy import ClassAccuracy, NamingAccuracy

Predictions = Sequence[tuple[Floats, Floats]]
"""For each piece of a photo, the probability of each material and the features."""
BINS = 10
Z_95 = 1.96


def named(
    photos: Sequence[Photo], results: Sequence[Predictions], materials: Sequence[str]
) -> tuple[Ints, Floats, Floats]:
    """For each piece its true material, the probabilities, and the features. A material that the model lacks has 0."""
    truth = np.array([materials.index(label.material) for photo in photos for label in photo.labels], int)
    pieces = [piece for predictions in results for piece in predictions]
    probabilities = np.array([piece[0] for piece in pieces])
    features = np.array([piece[1] for piece in pieces])
    probabilities = probabilities.reshape(len(truth), -1 if len(truth) else 0)
    return truth, np.pad(probabilities, ((0, 0), (0, len(materials) - probabilities.shape[1]))), features


def measure_names(
    photos: Sequence[Photo], results: Sequence[Predictions], materials: Sequence[str], min_score: float
) -> NamingAccuracy:
    truth, probabilities, _ = named(photos, results, materials)
    found = probabilities.argmax(axis=1)
    best = probabilities.max(axis=1)
    count = max(len(truth), 1)
    right = found == truth
    sure = best >= min_score
    gaps = np.bincount(np.minimum(best * BINS, BINS - 1).astype(int), right - best)
    return NamingAccuracy(
        photos=len(photos),
        pieces=len(truth),
        accuracy=round(right.sum() / count, 4),
        interval=wilson(int(right.sum()), count),
        unknown=round((~sure).sum() / count, 4),
        accuracy_when_sure=round(right[sure].sum() / max(sure.sum(), 1), 4),
        calibration_error=round(abs(gaps).sum() / count, 4),
        log_loss=round(-np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-9)).sum() / count, 4),
        by_material={
            materials[index]: _of_material(truth == index, found == index, probabilities[:, index])
            for index in np.unique(truth).tolist()
        },
    )


def _of_material(labelled: Floats, found: Floats, scores: Floats) -> ClassAccuracy:
    hits = (labelled & found).sum()
    return ClassAccuracy(
        pieces=int(labelled.sum()),
        precision=round(hits / max(found.sum(), 1), 4),
        recall=round(hits / labelled.sum(), 4),
        f1=round(2 * hits / (found.sum() + labelled.sum()), 4),
        auc=None if labelled.all() else area_under(*roc(labelled, scores)),
    )


def wilson(hits: int, count: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    middle = hits + Z_95**2 / 2
    half = Z_95 * math.sqrt(hits * (count - hits) / count + Z_95**2 / 4)
    return round((middle - half) / (count + Z_95**2), 4), round((middle + half) / (count + Z_95**2), 4)
