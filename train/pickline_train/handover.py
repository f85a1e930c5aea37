"""Hands trained weights to the export, in the form that runs fastest on a device."""

import copy
from pathlib import Path

import torch
from torch import Tensor, nn

from pickline.vision.card import Card
from pickline_export.export import export
from pickline_export.trace import trace
from pickline_train.network import FEYOLO
from pickline_train.plan import WEIGHTS_FILE
from pickline_train.weights import Weights


class Deployed(nn.Module):
    """The same function as the network, from raw BGR pixels."""

    def __init__(self, network: FEYOLO) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).eval().fuse(verbose=False)
        first, head = self.network.model[0].conv, self.network.model[-1]
        first.weight = nn.Parameter(first.weight.flip(1) / 255)
        head.export, head.dynamic, head.format = True, True, "onnx"

    def forward(self, pixels: Tensor) -> Tensor:
        detections: Tensor = self.network(pixels.to(torch.float32).permute(0, 3, 1, 2))
        return detections


def export_weights(source: Path, data: Path, precision: str, out: Path) -> Card:
    weights = Weights.load(source / WEIGHTS_FILE if source.is_dir() else source)
    return export(trace(Deployed(weights.network)), weights.card, weights.detect_photo, data, precision, out)
