"""Distils DINOv2 into a small classifier.

The teacher sees each piece once. Its map of features is then turned and cut with each view, so that the pupil gets
a target for every place of every view, at none of the teacher's cost.
"""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pickline.errors import PicklineError
from pickline.geometry import resize
from pickline_train.data.label_cleaning import FEATURES, tokens_of
from pickline_train.data.views import AugmentedViews
from pickline_train.networks.classifiers import Classifier
from pickline_train.networks.pretrained import pretrained
from pickline_train.networks.trainable import Trainable
from pickline_train.precision import in_bf16, placed

log = logging.getLogger(__name__)

CELLS, PATCH, CHANNELS = 16, 14, 384
MAP_WEIGHT, WHOLE_WEIGHT = 4.0, 4.0
FIXED_STRIDE = 4
"""The layers up to this stride keep their weights. They know edges and colours, and take half of a step's time."""


def ask_the_teacher(views: AugmentedViews, file: Path, device: torch.device) -> None:
    """Writes each piece's tokens, standardised: that of the whole, and then the map's."""
    count = len(views.materials)
    log.info("Asking DINOv2 about %d pieces", count)
    network, side = placed(pretrained(FEATURES, img_size=CELLS * PATCH), device), CELLS * PATCH
    tokens = np.lib.format.open_memmap(file, "w+", np.float16, (count, 1 + CELLS**2, CHANNELS))
    batches = np.array_split(np.arange(count), count // 8 + 1)
    for rows in batches:
        tokens[rows] = tokens_of(network, [resize(views.picture(row), (side, side)) for row in rows], network.bf16)
    sample = tokens[:: count // 500 + 1].astype(np.float32)
    for part in (slice(1), slice(1, None)):
        mean, deviation = sample[:, part].mean(axis=(0, 1)), sample[:, part].std(axis=(0, 1)) + 1e-3
        for rows in batches:
            tokens[rows, part] = (tokens[rows, part] - mean) / deviation
    tokens.flush()


class Pupil(Trainable):
    """A classifier, with the layers that guess the teacher's tokens from its features."""

    def __init__(self, network: Classifier) -> None:
        super().__init__(network.architecture)
        self.network, backbone = network, network.backbone
        early = [each["module"] for each in getattr(backbone, "feature_info", ()) if each["reduction"] <= FIXED_STRIDE]
        with torch.no_grad():
            cells = backbone.eval().forward_features(torch.zeros(1, 3, *(self.architecture.side,) * 2))
        if cells.ndim != 4 or cells.shape[2] != cells.shape[3]:
            raise PicklineError(f"--distil needs a convolutional backbone, and {self.architecture} is none.")
        for name in early[-1:]:
            backbone.get_submodule(name).register_forward_hook(_cut_off)
        self.map = nn.Conv2d(cells.shape[1], CHANNELS, 1)
        self.whole = nn.Linear(network.classify.in_features, CHANNELS)

    def forward(self, batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        said, tokens = in_bf16(self._say, batch["img"], self.bf16), batch["tokens"].float()
        grid = functional.affine_grid(batch["source"], [len(tokens), CHANNELS, CELLS, CELLS], align_corners=False)
        taught = tokens[:, 1:].transpose(1, 2).unflatten(2, (CELLS, CELLS))
        taught = functional.grid_sample(taught, grid, padding_mode="border", align_corners=False)
        taught = functional.adaptive_avg_pool2d(taught, said["map"].shape[2:])
        losses = {
            "class_loss": functional.cross_entropy(said["logits"], batch["cls"], label_smoothing=0.1),
            "map_loss": MAP_WEIGHT * (1 - functional.cosine_similarity(said["map"], taught).mean()),
            "whole_loss": WHOLE_WEIGHT * (1 - functional.cosine_similarity(said["whole"], tokens[:, 0]).mean()),
        }
        return torch.stack([*losses.values()]).sum(), {name: loss.detach() for name, loss in losses.items()}

    def _say(self, images: Tensor) -> dict[str, Tensor]:
        cells = self.network.backbone.forward_features(self.network.normalised(images))
        features = self.network.backbone.forward_head(cells)
        logits = self.network.classify(functional.dropout(features, 0.2))
        return {"logits": logits, "map": self.map(cells), "whole": self.whole(features)}


def _cut_off(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    return output.detach()
