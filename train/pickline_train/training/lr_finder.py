"""RWNet's learning rate: found by a sweep, and then cycled."""

import copy
import logging
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from pickline_train.data.views import AugmentedViews
from pickline_train.networks.classifiers import Classifier
from pickline_train.precision import device_of

log = logging.getLogger(__name__)

SWEEP = np.geomspace(1e-6, 1e-1, 60)
SMOOTHED_OVER = 9
LOWEST_SHARE = 0.1
CYCLE_EPOCHS = 4


def find_rate(network: Classifier, views: AugmentedViews, batch: int, plot: Path) -> float:
    """The rate at which the loss falls fastest. The sweep is drawn in `plot`."""
    losses = _sweep(copy.deepcopy(network).train(), views, batch)
    chosen, smooth = steepest(losses)
    figure = Figure((6, 4), 110, layout="constrained")
    axes = figure.subplots(subplot_kw={"xscale": "log", "xlabel": "learning rate", "ylabel": "loss"})
    axes.plot(SWEEP[: len(losses)], losses, ".", SWEEP[: len(losses)], smooth)
    axes.axvline(chosen, color="k")
    figure.savefig(plot)
    log.info("The loss falls fastest at a learning rate of %.1e: see %s", chosen, plot)
    return chosen


def _sweep(network: Classifier, views: AugmentedViews, batch: int) -> list[float]:
    """Takes a step at each rate, until the loss diverges."""
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    device = device_of(network)
    losses: list[float] = []
    for rate in SWEEP.tolist():
        given = views.collate_fn([views[index] for index in torch.randint(len(views), (batch,)).tolist()])
        optimiser.param_groups[0]["lr"] = rate
        loss, _ = network({"img": given["img"].to(device) / 255, "cls": given["cls"].to(device)})
        if len(losses) > 2 * SMOOTHED_OVER and not loss.item() < 3 * losses[0]:
            break
        losses.append(loss.item())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return losses


def steepest(losses: list[float]) -> tuple[float, list[float]]:
    """The rate, and the smoothed losses. What comes after their lowest point is divergence, and does not count."""
    window = np.hanning(SMOOTHED_OVER + 2)[1:-1]
    smooth = np.convolve(np.pad(losses, SMOOTHED_OVER // 2, "edge"), window / window.sum(), "valid")
    return float(SWEEP[np.gradient(smooth)[: smooth.argmin() + 1].argmin()]), smooth.tolist()


def cyclical_share(epochs_done: float, epochs: int) -> float:
    """Of the found rate: triangles, of which the last ends with the run."""
    phase = epochs_done / epochs * max(1, round(epochs / CYCLE_EPOCHS)) % 1
    return LOWEST_SHARE + (1 - LOWEST_SHARE) * (1 - abs(2 * phase - 1))
