"""The files of `pickline evaluate --report`."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure

from pickline.arrays import Image
from pickline.datasets.masks import classes_of
from pickline.datasets.metrics.detection import precision_curves
from pickline.datasets.metrics.evaluate import Evaluation, classes_found
from pickline.datasets.metrics.mistakes import Pairing, confusion, pairings
from pickline.files import write_whole
from pickline.geometry import PADDING, framing, warp
from pickline.photos import read_photo
from pickline.vision.predictor import Predictor
from pickline_train.reports.naming_plots import naming_plots

WORST_PIECES, WORST_PHOTOS = 32, 8
TILE = 160


def plain(text: str) -> str:
    """Matplotlib reads what stands between dollar signs as a formula."""
    return text.replace("$", r"\$")


def write_report(trial: Evaluation, model: Predictor, folder: Path) -> None:
    write_whole(folder / "figures.json", trial.accuracy().model_dump_json(indent=2).encode())
    _confusion(trial).savefig(folder / "confusion.png")
    if trial.card.task == "segment":
        _sheet(_worst_photos(trial, model), 4).savefig(folder / "mistakes.png")
        return
    _sheet(_worst_pieces(trial), 8).savefig(folder / "mistakes.png")
    if not trial.card.names_close_ups:
        _curves(trial).savefig(folder / "precision-recall.png")
        return
    for name, figure in naming_plots(trial, [*map(plain, trial.materials)]):
        figure.savefig(folder / name)


def _confusion(trial: Evaluation) -> Figure:
    counts, names = confusion(trial), ["background", *map(plain, trial.materials)]
    if trial.card.names_close_ups:
        counts, names = counts[1:, 1:], names[1:]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = Figure((2.5 + 0.9 * len(names),) * 2, 110, layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, "Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="found", ylabel="labelled", title="pixels" if trial.card.task == "segment" else "pieces")
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, f"{count:,}", ha="center", va="center", color="w" if shares[row, column] > 0.5 else "k")
    return figure


def _curves(trial: Evaluation) -> Figure:
    figure = Figure((6, 4.5), 110, layout="constrained")
    axes = figure.subplots()
    for name, curve in zip(
        trial.materials, precision_curves(trial.photos, trial.results, trial.materials)[0].T, strict=True
    ):
        if curve[0] >= 0:
            axes.plot(np.linspace(0, 1, len(curve)), curve, label=f"{plain(name)}: AP50 {curve.mean():.3f}")
    axes.set(xlabel="recall", ylabel="precision", ylim=(0, 1.02), title="IoU 0.5")
    axes.legend(loc="lower left")
    return figure


def _worst_pieces(trial: Evaluation) -> list[tuple[str, Image]]:
    """The surest wrong findings first. A miss counts as fairly sure."""
    wrong = sorted((p for p in pairings(trial) if p.labelled != p.found), key=lambda p: -(p.score or 0.7))
    return [
        (
            f"{p.photo.path.name}\n{p.labelled or 'no label'}: "
            + (f"{p.found} {p.score:.2f}" if p.found else "missed"),
            _cut(p),
        )
        for p in wrong[:WORST_PIECES]
    ]


def _cut(pairing: Pairing) -> Image:
    x0, y0, x1, y1 = pairing.box
    zoom = TILE / (1.6 * max(x1 - x0, y1 - y0))
    matrix = framing(pairing.box, TILE, zoom)
    tile, half = (
        warp(read_photo(pairing.photo.path), matrix, (TILE, TILE), PADDING),
        zoom * np.array([x1 - x0, y1 - y0]) / 2,
    )
    return cv2.rectangle(
        tile, (TILE / 2 - half).astype(int).tolist(), (TILE / 2 + half).astype(int).tolist(), (0, 255, 255)
    )


def _worst_photos(trial: Evaluation, model: Predictor) -> list[tuple[str, Image]]:
    """With the wrong pixels in magenta."""
    errors = [1 - np.trace(counts) / counts.sum() for counts in trial.results]
    tiles = []
    for index in np.argsort(errors)[::-1][:WORST_PHOTOS].tolist():
        photo = trial.photos[index]
        image = read_photo(photo.path)
        image[classes_found(model, trial.namer, image) != classes_of(photo, trial.materials)] = (255, 0, 255)
        tiles.append((f"{photo.path.name}\n{errors[index]:.2%} wrong", image))
    return tiles


def _sheet(tiles: list[tuple[str, Image]], columns: int) -> Figure:
    rows = max(1, -(-len(tiles) // columns))
    figure = Figure((14, (14 / columns + 0.3) * rows), 100, layout="constrained")
    cells: Any = figure.subplots(rows, columns, squeeze=False).ravel()
    figure.suptitle("The worst mistakes" if tiles else "No mistakes")
    for cell in cells:
        cell.axis("off")
    for cell, (title, image) in zip(cells, tiles, strict=False):
        cell.imshow(image[..., ::-1])
        cell.set_title(plain(title), fontsize=9)
    return figure
