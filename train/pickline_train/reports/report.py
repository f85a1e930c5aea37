"""A report's files, for each task."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from pickline.arrays import Image
from pickline.datasets.masks import classes_of
from pickline.datasets.metrics.detection import precision_curves
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.datasets.metrics.mistakes import Pairing, confusion, pairings
from pickline.files import write_whole
from pickline.geometry import PADDING, framing, warp
from pickline.photos import read_photo
from pickline.vision.named import classes_found
from pickline.vision.predictor import Predictor
from pickline_train.reports.naming_plots import naming_plots
from pickline_train.reports.plots import confusion_plot, mistakes_sheet, plain

WORST_PIECES = 32
WORST_PHOTOS = 8
TILE = 160
MISS_SCORE = 0.7
"""A missed piece ranks with the wrong findings of this score."""

Plots = Iterator[tuple[str, Figure]]
"""Each with its file's name."""


def write_report(evaluation: Evaluation, model: Predictor, folder: Path) -> None:
    write_whole(folder / "figures.json", evaluation.accuracy().model_dump_json(indent=2).encode())
    for name, figure in _PLOTS[evaluation.card.task](evaluation, model):
        figure.savefig(folder / name)


def _detection_plots(evaluation: Evaluation, model: Predictor) -> Plots:
    yield "confusion.png", confusion_plot(confusion(evaluation), ["background", *evaluation.materials], "pieces")
    yield "mistakes.png", mistakes_sheet(_worst_pieces(evaluation), 8)
    yield "precision-recall.png", _precision_recall(evaluation)


def _segmentation_plots(evaluation: Evaluation, model: Predictor) -> Plots:
    yield "confusion.png", confusion_plot(confusion(evaluation), ["background", *evaluation.materials], "pixels")
    yield "mistakes.png", mistakes_sheet(_worst_photos(evaluation, model), 4)


def _close_up_plots(evaluation: Evaluation, model: Predictor) -> Plots:
    yield "confusion.png", confusion_plot(confusion(evaluation)[1:, 1:], evaluation.materials, "pieces")
    yield "mistakes.png", mistakes_sheet(_worst_pieces(evaluation), 8)
    yield from naming_plots(evaluation, [plain(name) for name in evaluation.materials])


_PLOTS: dict[str, Callable[[Evaluation, Predictor], Plots]] = {
    "detect": _detection_plots,
    "instances": _detection_plots,
    "segment": _segmentation_plots,
    "classify": _close_up_plots,
    "embed": _close_up_plots,
}


def _precision_recall(evaluation: Evaluation) -> Figure:
    figure = Figure((6, 4.5), 110, layout="constrained")
    axes = figure.subplots()
    curves = precision_curves(evaluation.photos, evaluation.results, evaluation.materials)[0].T
    for name, curve in zip(evaluation.materials, curves, strict=True):
        if curve[0] >= 0:
            axes.plot(np.linspace(0, 1, len(curve)), curve, label=f"{plain(name)}: AP50 {curve.mean():.3f}")
    axes.set(xlabel="recall", ylabel="precision", ylim=(0, 1.02), title="IoU 0.5")
    axes.legend(loc="lower left")
    return figure


def _worst_pieces(evaluation: Evaluation) -> list[tuple[str, Image]]:
    """The surest wrong findings first."""
    wrong = [pairing for pairing in pairings(evaluation) if pairing.labelled != pairing.found]
    wrong.sort(key=lambda pairing: -(pairing.score or MISS_SCORE))
    return [(_caption(pairing), _tile(pairing)) for pairing in wrong[:WORST_PIECES]]


def _caption(pairing: Pairing) -> str:
    found = f"{pairing.found} {pairing.score:.2f}" if pairing.found else "missed"
    return f"{pairing.photo.path.name}\n{pairing.labelled or 'no label'}: {found}"


def _tile(pairing: Pairing) -> Image:
    """The piece with its surroundings, and its box drawn."""
    x0, y0, x1, y1 = pairing.box
    zoom = TILE / (1.6 * max(x1 - x0, y1 - y0))
    tile = warp(read_photo(pairing.photo.path), framing(pairing.box, TILE, zoom), (TILE, TILE), PADDING)
    half = zoom * np.array([x1 - x0, y1 - y0]) / 2
    start = (TILE / 2 - half).astype(int).tolist()
    end = (TILE / 2 + half).astype(int).tolist()
    return cv2.rectangle(tile, start, end, (0, 255, 255))


def _worst_photos(evaluation: Evaluation, model: Predictor) -> list[tuple[str, Image]]:
    """With the wrong pixels in magenta."""
    errors = [1 - np.trace(counts) / counts.sum() for counts in evaluation.results]
    tiles = []
    for index in np.argsort(errors)[::-1][:WORST_PHOTOS].tolist():
        photo = evaluation.photos[index]
        image = read_photo(photo.path)
        wrong = classes_found(model, evaluation.namer, image) != classes_of(photo, evaluation.materials)
        image[wrong] = (255, 0, 255)
        tiles.append((f"{photo.path.name}\n{errors[index]:.2%} wrong", image))
    return tiles
