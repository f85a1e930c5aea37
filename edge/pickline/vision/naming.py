"""Names a piece from its close-up."""

import numpy as np

from pickline.arrays import Floats
from pickline.vision.card import UNKNOWN, ShippedExamples


def nearest_by_material(similarities: Floats, examples: ShippedExamples) -> Floats:
    """For each material of `examples.counts`, the similarity of its nearest example. The last axis is reduced."""
    starts = np.cumsum([0, *examples.counts.values()])[:-1]
    nearest = np.maximum.reduceat(similarities, starts, axis=-1)
    unknown = list(examples.counts).index(UNKNOWN)
    nearest[..., unknown] = np.maximum(nearest[..., unknown], examples.least_similarity)
    return np.asarray(nearest)


def probabilities(nearest: Floats, temperature: float) -> Floats:
    """The softmax over the last axis."""
    weights = np.exp((nearest - nearest.max(axis=-1, keepdims=True)) / temperature)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
