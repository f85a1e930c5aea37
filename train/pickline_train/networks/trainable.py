"""What training, sizing and export ask of every network."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from pickline_train.networks.architecture import Architecture
from pickline_train.networks.pretrained import DEVIATION, MEAN
from pickline_train.precision import in_float

SIZED_AT = 640
"""The side of the picture for which FLOPs are given."""

Batch = dict[str, Any]
Losses = tuple[Tensor, dict[str, Tensor]]
"""The loss to minimise, and its parts by name, for the log."""
Tensors = dict[str, Tensor]


class BaseNetwork(nn.Module):
    """A network of any task. Called with pictures it gives its output, and called with a batch, its losses.

    Pictures are RGB from 0 to 1. The subclasses hold all that differs between networks, so that training, comparing
    and exporting know none of them by name.
    """

    architecture: Architecture
    bf16 = False
    """Whether its layers run in BF16. See `pickline_train.precision`."""
    large = False
    """True where the layers are so large that Muon's update would take as long as the gradient."""
    exportable = True
    fine_tunable = True
    """Whether a training run can start from its weights."""
    can_grow_from_detector = False
    background_outputs = 0
    """The outputs of each of `classifiers` that come before the materials' own."""

    @property
    def classifiers(self) -> list[Any]:
        """The layers that have an output for each material."""
        raise NotImplementedError

    def forward(self, given: Tensor | Batch) -> Any:
        if isinstance(given, Tensor):
            return self.output(given)
        with in_float(given["img"]):
            return self.losses(given)

    def output(self, images: Tensor) -> Any:
        raise NotImplementedError

    def losses(self, batch: Batch) -> Losses:
        raise NotImplementedError

    def start_from_imagenet(self) -> None:
        """Loads its pretrained encoder, if it has one."""

    def grow_from_detector(self, tensors: Tensors, materials: int) -> None:
        """Takes the layers that it shares with FE-YOLO from a detector's weights, and makes the others anew."""
        raise NotImplementedError

    @classmethod
    def learning_rate(cls, architecture: Architecture, fine_tuning: bool) -> float:
        """The more a network knows at the start, the more gently it is moved."""
        return 0.006 if fine_tuning else 0.01

    def count_flops(self) -> float:
        """For its own input size if it has one, or else for a picture of SIZED_AT."""
        if self.architecture.fixed_side:
            return flops_of(self, self.architecture.fixed_side)
        # A convolution's cost is proportional to the area, and a quarter of the picture is counted sooner.
        return 4 * flops_of(self, SIZED_AT // 2)


class Trainable(BaseNetwork):
    """A network that is not one of Ultralytics' own, with the attributes that its training loop expects."""

    stride = torch.tensor([32.0])
    criterion = None

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture

    def set_head_attr(self, **limits: Any) -> None:
        """Ultralytics sets a detector's limits through this."""


class FromImageNet(Trainable):
    """A network with a pretrained encoder, which expects its input to be normalised."""

    mean = MEAN
    deviation = DEVIATION

    def normalised(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


@torch.no_grad()
def flops_of(network: nn.Module, side: int) -> int:
    """Those of the convolutions and matrix products, for one square picture."""
    images = next(network.parameters()).new_zeros(1, 3, side, side)
    with FlopCounterMode(display=False) as counter:
        network(images)
    return int(counter.get_total_flops())


def summed(losses: dict[str, Tensor]) -> Losses:
    return torch.stack([*losses.values()]).sum(), {name: loss.detach() for name, loss in losses.items()}


def output_detached(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    """A forward hook. The layers up to its module then keep their weights, and no time goes into their gradients."""
    return output.detach()
