"""A model's accuracy in a comparison, with its uncertainty, and its robustness."""

import statistics

import numpy as np

from pickline.datasets.metrics.evaluate import Evaluation
from pickline_train.comparison.ranking import Row

JACKKNIFE_GROUPS = 12


def accuracy_of(evaluations: list[Evaluation]) -> Row:
    """Each figure's mean over the seeds, its standard error from the choice of photos, and its value for each seed."""
    if not evaluations:
        return {}
    seeds = [evaluation.accuracy().figures for evaluation in evaluations]
    errors = _standard_errors(evaluations[0])
    return {
        name: {
            "mean": round(statistics.mean(figures[name] for figures in seeds), 4),
            "error": errors.get(name, 0.0),
            "seeds": [figures[name] for figures in seeds],
        }
        for name in seeds[0]
    }


def robustness_of(evaluations: list[Evaluation], groups: dict[str, list[int]]) -> Row:
    """The headline figure in each group of photos, and its population standard deviation over them."""
    if not (evaluations and groups):
        return {}
    by_group = {
        name: round(statistics.mean(evaluation.only(photos).accuracy().fitness for evaluation in evaluations), 4)
        for name, photos in groups.items()
    }
    return {"groups": by_group, "spread": round(statistics.pstdev(by_group.values()), 4)}


def _standard_errors(evaluation: Evaluation) -> dict[str, float]:
    """By the jackknife: from how far each figure moves when a group of photos is left out."""
    photos = range(len(evaluation.photos))
    groups = min(JACKKNIFE_GROUPS, len(photos))
    if groups < 2:
        return {}
    partial = [
        evaluation.only([photo for photo in photos if photo % groups != group]).accuracy().figures
        for group in range(groups)
    ]
    return {
        name: round(float(np.std([figures[name] for figures in partial]) * (groups - 1) ** 0.5), 4)
        for name in partial[0]
    }
