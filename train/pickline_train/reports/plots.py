"""The plots and sheets of a report that several tasks share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pickline.arrays import Image


def plain(text: str) -> str:
    """Matplotlib reads what stands between dollar signs as a formula."""
    return text.replace("$", r"\$")


def confusion_plot(counts: Any, names: Sequence[str], unit: str) -> Figure:
    """`counts` has a row for each labelled class, and a column for each found one."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    labels = [plain(name) for name in names]
    figure = Figure((2.5 + 0.9 * len(names),) * 2, 110, layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, "Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), labels, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), labels)
    axes.set(xlabel="found", ylabel="labelled", title=unit)
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, f"{count:,}", ha="center", va="center", color="w" if shares[row, column] > 0.5 else "k")
    return figure


def mistakes_sheet(tiles: list[tuple[str, Image]], columns: int) -> Figure:
    """Each tile is a caption and a BGR picture."""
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
