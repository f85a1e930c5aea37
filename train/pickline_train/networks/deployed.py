"""A network in the form that runs fastest on a device."""

import copy

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Detect

from pickline_train.networks.build import fused
from pickline_train.networks.trainable import BaseNetwork, FromImageNet
from pickline_train.networks.unfold import unfold

WIDEST_MERGED = 32
"""Up to this many channels, slicing and joining them takes longer than convolving them all."""


class Deployed(nn.Module):
    """A fused copy of a network, in float, that takes raw BGR pixels with the channels last."""

    def __init__(self, network: BaseNetwork) -> None:
        super().__init__()
        network = copy.deepcopy(network).cpu()
        network.bf16 = False
        unfold(network, WIDEST_MERGED)
        self.network = fused(network)
        # A pretrained encoder takes the mean from its input, so the scaling cannot move behind that.
        self._scale = 255 if isinstance(network, FromImageNet) else 1
        for layer in self.network.modules():
            if isinstance(layer, nn.Conv2d) and layer.in_channels == 3:  # it reads the picture
                layer.weight = nn.Parameter(layer.weight.flip(1) * (self._scale / 255))
            elif isinstance(layer, Detect):
                layer.export = True
                layer.dynamic = True
                layer.format = "onnx"

    def forward(self, pixels: Tensor) -> Tensor:
        images = pixels.to(torch.float32).permute(0, 3, 1, 2)
        if self._scale > 1:
            images = images / self._scale
        output: Tensor = self.network(images)
        return output
