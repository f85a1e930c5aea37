"""What Ultralytics' training loop expects of a network that is not one of its own."""

from typing import Any

import torch
from torch import Tensor, nn

from pickline_train.networks.architecture import Architecture
from pickline_train.networks.pretrained import DEVIATION, MEAN


class Trainable(nn.Module):
    """Its forward gives the output for pictures, and for a batch the loss with its parts by name."""

    stride = torch.tensor([32.0])
    criterion = None

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, self.bf16 = architecture, False

    @property
    def classifiers(self) -> list[nn.Conv2d]:
        """The layers with an output for each material, after a segmenter's one for the background."""
        raise NotImplementedError

    def set_head_attr(self, **limits: Any) -> None:
        """Ultralytics sets a detector's limits through this."""


class FromImageNet(Trainable):
    """A network with a pretrained encoder."""

    mean, deviation = MEAN, DEVIATION

    def start_from_imagenet(self) -> None:
        raise NotImplementedError

    def normalised(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation
