"""Trains the class-agnostic detector and segmenter."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from ultralytics.cfg import get_cfg

from pickline.vision.card import PIECE, SEAM, Card
from pickline_train.data.targets import yolo_boxes
from pickline_train.muon import Muon
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.build import build
from pickline_train.precision import placed
from pickline_train.pretraining.loop import Batch, Run, as_input, echoed, fit
from pickline_train.pretraining.scene_batches import SIDE, SceneBatches, turned
from pickline_train.pretraining.sources import Sources
from pickline_train.training.start import carry_over
from pickline_train.weights import WEIGHTS_FILE, Weights

DETECTOR = Architecture(width=0.5, activation="relu")
OUTLINED = PIECE, SEAM
DETECTOR_PHOTO_SIDE = 352
SEGMENTER_PHOTO_SIDE = 512
SMALLEST_PX = 9.6
"""The length of the smallest piece that the detector is relied on to find."""
SEGMENTER_RATE = 0.004
CLASS_WEIGHTS = (1.0, 1.0, 2.5)
"""Of the belt, a piece and a seam. One gap in a seam joins two pieces."""
MIN_SCORE = 0.35


def train_detector(sources: Sources, run: Run, init: Path | None, rate: float) -> None:
    network: Any = Weights.load(init).network if init else build(DETECTOR, 1)
    network.args = get_cfg(overrides={"cls": 1.0})
    network = placed(network, run.device).requires_grad_()
    network.model[-1].dfl.requires_grad_(False)
    batches = echoed(run.batches(SceneBatches(sources, run.batch)), turned)
    optimiser = Muon(network, rate)
    fit(network, optimiser, lambda: network(_for_the_loss(next(batches)))[0].sum() / run.batch, run)
    _save(network, sources, (PIECE,), DETECTOR_PHOTO_SIDE, run.folder)


def prune_detector(sources: Sources, init: Path, gflops: float, folder: Path, batch: int) -> None:
    """The result must be trained again."""
    from pickline_train.compression.budgets import flops_excess
    from pickline_train.compression.prune import prune, require_prunable

    network = require_prunable(Weights.load(init).network)
    prune(network, map(_for_the_loss, SceneBatches(sources, batch)), lambda: flops_excess(network, gflops))
    _save(network, sources, (PIECE,), DETECTOR_PHOTO_SIDE, folder)


def train_segmenter(sources: Sources, run: Run, init: Path) -> None:
    """It grows from the detector of `init`."""
    detector = Weights.load(init)
    network = build(detector.network.architecture.model_copy(update={"task": "segment"}), len(OUTLINED))
    carry_over(detector, network, OUTLINED)
    network = placed(network, run.device)
    batches = echoed(run.batches(SceneBatches(sources, run.batch, with_classes=True)), turned)
    weights = torch.tensor(CLASS_WEIGHTS, device=run.device)

    def loss() -> Tensor:
        batch = next(batches)
        logits = functional.interpolate(network(as_input(batch["pixels"])), (SIDE, SIDE), mode="bilinear")
        return functional.cross_entropy(logits, batch["classes"].long(), weights)

    fit(network, Muon(network, SEGMENTER_RATE), loss, run)
    _save(network, sources, OUTLINED, SEGMENTER_PHOTO_SIDE, run.folder)


def _for_the_loss(batch: Batch) -> dict[str, Any]:
    """As Ultralytics' loss reads it."""
    scenes = batch["boxes"][:, 0]
    boxes = yolo_boxes(scenes, torch.zeros_like(scenes), batch["boxes"][:, 1:] / SIDE)
    return {"img": as_input(batch["pixels"]), **boxes}


def _save(network: Any, sources: Sources, classes: tuple[str, ...], photo_side: int, folder: Path) -> None:
    network.criterion = None
    card = Card(
        task=network.architecture.task,
        network="",
        materials=classes,
        photo_side=photo_side,
        mm_per_px=None,
        smallest_px=SMALLEST_PX,
        min_score=MIN_SCORE,
        training_data=sources.credits,
    )
    Weights(network.cpu(), card).sized().save(folder / WEIGHTS_FILE)
