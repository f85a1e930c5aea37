"""The attention modules that the FE-YOLO paper compares. Each keeps its input's shape."""

import math

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import CBAM, Conv


class ECA(nn.Module):
    """Efficient channel attention: each channel is weighted by the means of its neighbours."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        kernel = int((math.log2(channels) + 1) / 2) | 1
        self.conv = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        weights: Tensor = self.conv(x.mean((2, 3)).unsqueeze(1)).sigmoid()
        return x * weights.reshape(-1, x.shape[1], 1, 1)


class ShuffleAttention(nn.Module):
    """Shuffle attention: in each of 4 groups, half the channels are weighted by their mean, and half by place."""

    GROUPS = 4

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // (2 * self.GROUPS)
        self.gains = nn.Parameter(torch.zeros(2, half, 1, 1))
        self.biases = nn.Parameter(torch.ones(2, half, 1, 1))
        self.norm = nn.InstanceNorm2d(half, affine=True)

    def forward(self, x: Tensor) -> Tensor:
        by_channel, by_place = x.reshape(-1, x.shape[1] // self.GROUPS, *x.shape[2:]).chunk(2, 1)
        by_channel = by_channel * (self.gains[0] * by_channel.mean((2, 3), keepdim=True) + self.biases[0]).sigmoid()
        by_place = by_place * (self.gains[1] * self.norm(by_place) + self.biases[1]).sigmoid()
        return _shuffled(torch.cat([by_channel, by_place], 1).reshape(x.shape), 2)


class GAM(nn.Module):
    """Global attention: a perceptron over the channels at each place, then two grouped 7x7 convolutions."""

    RATE = 4

    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = channels // self.RATE
        self.by_channel = nn.Sequential(nn.Conv2d(channels, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, channels, 1))
        groups = math.gcd(narrow, self.RATE)
        self.by_place = nn.Sequential(
            Conv(channels, narrow, 7, g=groups), Conv(narrow, channels, 7, g=groups, act=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x * self.by_channel(x).sigmoid()
        return torch.mul(x, _shuffled(self.by_place(x).sigmoid(), self.RATE))


class ResCBAM(nn.Module):
    """A residual bottleneck that ends in CBAM."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            Conv(channels, channels, 1),
            Conv(channels, channels, 3),
            Conv(channels, channels, 1, act=False),
            CBAM(channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.branch(x))


ATTENTIONS = {"eca": ECA, "sa": ShuffleAttention, "gam": GAM, "rescbam": ResCBAM}


def _shuffled(x: Tensor, groups: int) -> Tensor:
    return x.reshape(x.shape[0], groups, -1, *x.shape[2:]).transpose(1, 2).reshape(x.shape)
