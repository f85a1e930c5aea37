"""A classifier's temperature, which calibrates its scores, and the threshold under which it says `unknown`."""

import numpy as np

from pickline.arrays import Floats, Ints

RIGHT_WHEN_SURE = 0.98
THRESHOLDS = np.arange(0.5, 0.951, 0.025)
TEMPERATURES = np.geomspace(0.25, 8, 101)


def with_temperature(probabilities: Floats, temperature: float) -> Floats:
    """What the softmax would give if its logits were divided by the temperature."""
    raised = np.maximum(probabilities.astype(np.float64), 1e-30) ** (1 / temperature)
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


def best_temperature(probabilities: Floats, truth: Ints) -> float:
    """By likelihood. The labels are taken as wrong once, or a few faultless photos would make it sure of everything."""
    smoothing = 1 / (len(truth) + 2)
    targets = np.eye(probabilities.shape[1])[truth] * (1 - smoothing) + smoothing / probabilities.shape[1]
    return float(max(TEMPERATURES, key=lambda each: (targets * np.log(with_temperature(probabilities, each))).sum()))


def threshold_for(probabilities: Floats, truth: Ints) -> float:
    """The lowest from which the names are right often enough."""
    right = probabilities.argmax(axis=1) == truth
    for threshold in THRESHOLDS:
        sure = probabilities.max(axis=1) >= threshold
        if right[sure].sum() >= RIGHT_WHEN_SURE * sure.sum():
            break
    return round(float(threshold), 3)
