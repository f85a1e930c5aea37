"""Distils DINOv2 into a small classifier.

The teacher sees each piece once. Its map of features is then turned and cut with each view, so that the student gets
a target for every place of every view, at none of the teacher's cost.
"""

import logging
from pathlib import Path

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
from pickline_train.networks.trainable import Batch, Losses, Trainable, output_detached, summed
from pickline_train.precision import device_of, in_bf16, placed

log = logging.getLogger(__name__)

CELLS = 16
"""The teacher's tokens along a side."""
PATCH = 14
CHANNELS = 384
MAP_WEIGHT = 4.0
WHOLE_WEIGHT = 4.0
FIXED_STRIDE = 4
"""The layers up to this stride keep their weights. They know edges and colours, and take half of a step's time."""


def write_teacher_tokens(views: AugmentedViews, file: Path, device: torch.device) -> None:
    """Writes each piece's tokens, standardised: that of the whole, and then the map's."""
    count = len(views.materials)
    log.info("Running DINOv2 on %d pieces", count)
    side = CELLS * PATCH
    network = placed(pretrained(FEATURES, img_size=side), device)
    tokens = np.lib.format.open_memmap(file, "w+", np.float16, (count, 1 + CELLS**2, CHANNELS))
    batches = np.array_split(np.arange(count), count // 8 + 1)
    for rows in batches:
        tokens[rows] = tokens_of(network, [resize(views.picture(row), (side, side)) for row in rows], network.bf16)
    sample = tokens[:: count // 500 + 1].astype(np.float32)
    for part in (slice(1), slice(1, None)):
        mean = sample[:, part].mean(axis=(0, 1))
        deviation = sample[:, part].std(axis=(0, 1)) + 1e-3
        for rows in batches:
            tokens[rows, part] = (tokens[rows, part] - mean) / deviation
    tokens.flush()


class Student(Trainable):
    """A classifier in training, with two more layers that predict the teacher's tokens from its features."""

    def __init__(self, network: Classifier) -> None:
        super().__init__(network.architecture)
        self.network = network
        backbone = network.backbone
        side = self.architecture.side
        with torch.no_grad():
            cells = backbone.eval().forward_features(torch.zeros(1, 3, side, side, device=device_of(network)))
        if cells.ndim != 4 or cells.shape[2] != cells.shape[3]:
            raise PicklineError(f"--distil needs a convolutional backbone, and {self.architecture} has none.")
        early = [each["module"] for each in getattr(backbone, "feature_info", ()) if each["reduction"] <= FIXED_STRIDE]
        if early:
            backbone.get_submodule(early[-1]).register_forward_hook(output_detached)
        self.map = nn.Conv2d(cells.shape[1], CHANNELS, 1, device=cells.device)
        self.whole = nn.Linear(network.classify.in_features, CHANNELS, device=cells.device)

    def losses(self, batch: Batch) -> Losses:
        predicted = in_bf16(self._predict, batch["img"], self.bf16)
        tokens = batch["tokens"].float()
        cells = functional.adaptive_avg_pool2d(teacher_map(tokens, batch["source"]), predicted["map"].shape[2:])
        map_similarity = functional.cosine_similarity(predicted["map"], cells).mean()
        whole_similarity = functional.cosine_similarity(predicted["whole"], tokens[:, 0]).mean()
        return summed(
            {
                "class_loss": functional.cross_entropy(predicted["logits"], batch["cls"], label_smoothing=0.1),
                "map_loss": MAP_WEIGHT * (1 - map_similarity),
                "whole_loss": WHOLE_WEIGHT * (1 - whole_similarity),
            }
        )

    def _predict(self, images: Tensor) -> dict[str, Tensor]:
        cells = self.network.backbone.forward_features(self.network.normalised(images))
        features = self.network.backbone.forward_head(cells)
        logits = self.network.classify(functional.dropout(features, 0.2))
        return {"logits": logits, "map": self.map(cells), "whole": self.whole(features)}


def teacher_map(tokens: Tensor, sources: Tensor) -> Tensor:
    """Each piece's map of tokens, turned and cut as its view is."""
    cells = torch.unflatten(tokens[:, 1:].transpose(1, 2), 2, (CELLS, CELLS))
    grid = functional.affine_grid(sources, list(cells.shape), align_corners=False)
    return functional.grid_sample(cells, grid, padding_mode="border", align_corners=False)
