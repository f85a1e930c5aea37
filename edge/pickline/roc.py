"""How well scores part the positives from the negatives."""

import numpy as np

from pickline.arrays import Floats


def roc(positive: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The shares of the negatives and of the positives that pass, as the threshold falls. Equal scores are one step."""
    rank = np.unique(-scores, return_inverse=True)[1]
    sides = (~positive, positive)
    false, true = (np.append(0, np.bincount(rank, side).cumsum()) / max(side.sum(), 1) for side in sides)
    return false, true


def area_under(false: Floats, true: Floats) -> float:
    return round(float(np.diff(false) @ (true[1:] + true[:-1]) / 2), 4)
