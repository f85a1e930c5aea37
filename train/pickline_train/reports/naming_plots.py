"""A classifier's plots: ROC, calibration, and its features in two dimensions."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from pickline.arrays import Floats, Ints
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.datasets.metrics.naming import named
from pickline.roc import area_under, roc

MOST_DOTS = 3000


def naming_plots(evaluation: Evaluation, names: Sequence[str]) -> Iterator[tuple[str, Figure]]:
    """Each with its file's name."""
    truth, probabilities, features = named(evaluation.photos, evaluation.results, evaluation.materials)
    yield "roc.png", _roc(truth, probabilities, names)
    yield "calibration.png", _calibration(truth, probabilities, evaluation.card.min_score)
    shown = np.random.default_rng(0).permutation(len(truth))[:MOST_DOTS]
    if len(shown) > 3:
        reduced = PCA(min(50, *features[shown].shape), random_state=0).fit_transform(features[shown])
        spread = TSNE(perplexity=min(30, len(shown) / 3), random_state=0).fit_transform(reduced)
        yield "pca.png", _dots(reduced, truth[shown], names, "PCA of the features")
        yield "t-sne.png", _dots(spread, truth[shown], names, "t-SNE of the features")


def _roc(truth: Ints, probabilities: Floats, names: Sequence[str]) -> Figure:
    figure = Figure((5.5, 5), 110, layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "false positive rate", "ylabel": "true positive rate"})
    for index in np.unique(truth).tolist():
        curve = roc(truth == index, probabilities[:, index])
        axes.plot(*curve, label=f"{names[index]}: AUC {area_under(*curve):.3f}")
    axes.legend(loc="lower right")
    return figure


def _calibration(truth: Ints, probabilities: Floats, min_score: float) -> Figure:
    right, scores = calibration_curve(
        probabilities.argmax(axis=1) == truth,
        probabilities.max(axis=1).clip(0, 1),
        pos_label=True,
        n_bins=10,
        strategy="quantile",
    )
    figure = Figure((5.5, 5), 110, layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "score", "ylabel": "share named right"})
    axes.plot([0, 1], [0, 1], "k:", scores, right, "o-")
    axes.axvspan(0, min_score, color="0.9", label="unknown")
    axes.legend()
    return figure


def _dots(places: Floats, truth: Ints, names: Sequence[str], title: str) -> Figure:
    figure = Figure((6.5, 5), 110, layout="constrained")
    axes = figure.subplots(subplot_kw={"title": title, "xticks": [], "yticks": []})
    for index in np.unique(truth).tolist():
        axes.scatter(places[truth == index, 0], places[truth == index, 1], s=12, label=names[index])
    figure.legend(loc="outside right center")
    return figure
