"""A linear classifier that is fitted in closed form, so in milliseconds."""

import numpy as np

from pickline.arrays import Floats, Ints

PENALTY = 0.005
"""Of the rows' total variance."""


class RidgeClassifier:
    """A ridge regression from features to one-hot classes. Each class weighs the same, however many rows it has."""

    def __init__(self, features: Floats, classes: Ints) -> None:
        """`classes` count from 0, and none is empty."""
        counts = np.bincount(classes)
        self._weights = (1 / (counts * len(counts))).astype(np.float32)
        weights = self._weights[classes]
        self._mean = weights @ features
        roots = np.sqrt(weights)[:, np.newaxis]
        scaled = features - self._mean
        scaled *= roots
        self._penalised = scaled.T @ scaled
        self._penalised[np.diag_indices_from(self._penalised)] += PENALTY * np.trace(self._penalised) + 1e-6
        targets = roots * np.eye(len(counts), dtype=np.float32)[classes]
        self._coefficients = np.linalg.solve(self._penalised, scaled.T @ targets)
        self._inverse: Floats | None = None

    def scores(self, features: Floats) -> Floats:
        """For each class, about 1 if the features are typical of it, and about 0 if they are of another."""
        return np.asarray((features - self._mean) @ self._coefficients + 1 / len(self._weights))

    def scores_left_out(self, features: Floats, own_class: int) -> Floats:
        """For some of the fitted rows of one class, the scores that a fit without these rows gives them."""
        if self._inverse is None:
            self._inverse = np.linalg.inv(self._penalised)
        centred = features - self._mean
        leverage = (centred @ self._inverse @ centred.T + 1) * self._weights[own_class]
        target = np.eye(len(self._weights))[own_class]
        residuals = np.linalg.solve(np.eye(len(features)) - leverage, target - self.scores(features))
        return np.asarray(target - residuals)
