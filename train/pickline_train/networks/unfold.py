"""The same function with plain convolutions only: nothing is split, sliced or convolved across channels.

A runtime then copies less between layers, and a pruner can follow each channel from end to end.
"""

import copy

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import C2f, Conv

from pickline_train.networks.attention import ECA
from pickline_train.networks.detectors import FasterBlock


def unfold(network: nn.Module, widest_merged: float) -> None:
    """FasterNet blocks of over `widest_merged` channels keep their partial convolution."""
    for name, child in network.named_children():
        unfold(child, widest_merged)
        if isinstance(child, C2f):
            setattr(network, name, UnsplitC2f(child))
        elif isinstance(child, FasterBlock) and child.narrow.out_channels <= widest_merged:
            setattr(network, name, MergedBlock(child))
        elif isinstance(child, nn.Sequential) and len(child) > 0 and isinstance(child[-1], ECA):
            child[-1] = ChannelGate(child[-1], child.get_parameter("0.bn.weight").numel())


def resize_to(network: nn.Module, tensors: dict[str, Tensor]) -> None:
    """Gives each layer the width that it has in a set of weights."""
    for name, layer in network.named_modules():
        weight = tensors.get(f"{name}.weight")
        if isinstance(layer, nn.Conv2d | nn.BatchNorm2d) and weight is not None and weight.shape != layer.weight.shape:
            _refill(layer, {key: tensors[f"{name}.{key}"] for key in layer.state_dict()})


class UnsplitC2f(nn.Module):
    """C2f with two convolutions in place of one whose output is cut in half."""

    def __init__(self, c2f: C2f) -> None:
        super().__init__()
        self.f = c2f.f
        self.i = c2f.i
        self.halves = nn.ModuleList(_outputs_of(c2f.cv1, half) for half in (slice(c2f.c), slice(c2f.c, None)))
        self.blocks = c2f.m
        self.join = c2f.cv2

    def forward(self, x: Tensor) -> Tensor:
        parts = [half(x) for half in self.halves]
        for block in self.blocks:
            parts.append(block(parts[-1]))
        joined: Tensor = self.join(torch.cat(parts, 1))
        return joined


class MergedBlock(nn.Module):
    """A FasterNet block in which one 3x3 does the partial convolution and the widening. No activation parts them."""

    def __init__(self, block: FasterBlock) -> None:
        super().__init__()
        self.widen = block.widen
        self.narrow = block.narrow
        pointwise = self.widen.conv.weight.detach()
        quarter = block.partial.in_channels
        weight = nn.functional.pad(pointwise, (1, 1, 1, 1))
        weight[:, :quarter] = torch.einsum("om,mihw->oihw", pointwise[:, :quarter, 0, 0], block.partial.weight.detach())
        self.widen.conv = nn.Conv2d(1, 1, 3, padding=1, bias=False)
        _refill(self.widen.conv, {"weight": weight})

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = x + self.narrow(self.widen(x))
        return out


class ChannelGate(nn.Module):
    """ECA as a banded matrix, so that a channel keeps its own neighbours when others are taken away."""

    def __init__(self, eca: ECA, channels: int) -> None:
        super().__init__()
        self.mean = nn.AdaptiveAvgPool2d(1)
        self.mix = nn.Conv2d(channels, channels, 1, bias=False)
        band = eca.conv(torch.eye(channels, device=eca.conv.weight.device).unsqueeze(1)).detach().squeeze(1).T
        _refill(self.mix, {"weight": band[..., None, None]})

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = x * self.mix(self.mean(x)).sigmoid()
        return out


def _outputs_of(block: Conv, outputs: slice) -> Conv:
    part = copy.deepcopy(block)
    for layer in (part.conv, part.bn):
        _refill(layer, {key: tensor[outputs] for key, tensor in layer.state_dict().items() if tensor.ndim})
    return part


def _refill(layer: nn.Module, tensors: dict[str, Tensor]) -> None:
    for key, tensor in tensors.items():
        getattr(layer, key).data = tensor.contiguous().clone()
    if isinstance(layer, nn.Conv2d):
        layer.out_channels = layer.weight.shape[0]
        layer.in_channels = layer.weight.shape[1] * layer.groups
    elif isinstance(layer, nn.BatchNorm2d):
        layer.num_features = len(layer.weight)
