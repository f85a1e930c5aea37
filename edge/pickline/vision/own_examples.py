"""What a plant's own examples say of an embedding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pickline.arrays import Floats

LEAST_DISTANCE = 0.005
"""It is added to each cosine distance, as about what two pictures of one piece differ by."""
RIDGE = 0.01
"""Of the examples' total variance."""
RIDGE_WEIGHT = 5.0
"""Of the regression in a logit, beside the logarithm of the nearest example's distance."""


@dataclass(frozen=True, slots=True)
class EmbeddedExamples:
    """Examples as parallel sequences, the oldest first."""

    materials: Sequence[str]
    pieces: Sequence[str]
    embeddings: Floats


def distance_of(similarity: Floats) -> Floats:
    return np.asarray(np.maximum(1 - similarity, 0) + LEAST_DISTANCE)


class OwnExamples:
    """The embeddings of a plant's own examples, and a ridge regression from them to their materials.

    The embedder has not learnt to tell the plant's materials apart, so the nearest example alone often has the wrong
    one. The regression finds the directions in which they do differ.
    """

    def __init__(self, materials: Sequence[str], embeddings: Floats) -> None:
        """There is a material for each row, and at least one row."""
        self.materials = tuple(dict.fromkeys(materials))
        one_hot = np.array([[material == each for each in self.materials] for material in materials])
        self._by_material = [embeddings[rows] for rows in one_hot.T]
        # Each material weighs the same, however many examples it has.
        weights = (one_hot / one_hot.sum(axis=0)).mean(axis=1)
        self._mean = weights @ embeddings
        centred = embeddings - self._mean
        weighted = centred.T * weights
        covariance = weighted @ centred
        penalty = (RIDGE * np.trace(covariance) + 1e-6) * np.eye(len(covariance))
        self._coefficients = np.linalg.solve(covariance + penalty, weighted @ one_hot)

    def judge(self, embedding: Floats) -> tuple[Floats, float]:
        """A logit for each material, and the distance of the nearest example of any."""
        distances = distance_of(np.array([(rows @ embedding).max() for rows in self._by_material]))
        regression = (embedding - self._mean) @ self._coefficients
        return RIDGE_WEIGHT * regression - np.log(distances), float(distances.min())
