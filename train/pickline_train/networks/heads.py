"""The convolutional heads that no well-kept library has, and the layers that all heads share.

A head takes an encoder's features, finest first.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

CHANNELS = 512


def block(inputs: int, outputs: int, kernel: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


def enlarged(features: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(features, like.shape[2:], mode="bilinear")


class LastStage(nn.Module):
    """The first layer of a head that reads only the encoder's last stage."""

    def forward(self, features: list[Tensor]) -> Tensor:
        return features[-1]


class JointUpsampling(nn.Module):
    """FastFCN's module. It stands in for a dilated encoder, by joining the last three stages of a plain one."""

    def __init__(self, inputs: list[int]) -> None:
        super().__init__()
        joined = 3 * CHANNELS
        self.stages = nn.ModuleList(block(each, CHANNELS, 3) for each in inputs[-3:])
        self.rates = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(joined, joined, 3, padding=rate, dilation=rate, groups=joined, bias=False),
                nn.BatchNorm2d(joined),
                block(joined, CHANNELS),
            )
            for rate in (1, 2, 4, 8)
        )

    def forward(self, features: list[Tensor]) -> Tensor:
        fine, *coarse = (stage(each) for stage, each in zip(self.stages, features[-3:], strict=True))
        joined = torch.cat([fine, *(enlarged(each, fine) for each in coarse)], 1)
        return torch.cat([rate(joined) for rate in self.rates], 1)


class EdgeRefinement(nn.Module):
    """A small head for DINOv2. Its features say what lies there, and two layers on the picture say where it ends."""

    CHANNELS = 64

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.what = nn.Sequential(nn.BatchNorm2d(inputs), nn.Dropout2d(0.2), block(inputs, self.CHANNELS))
        self.where = nn.Sequential(nn.AvgPool2d(2), block(3, 8, 3), nn.MaxPool2d(2), block(8, 8, 3))
        self.blend = block(self.CHANNELS + 8, self.CHANNELS, 3)

    def forward(self, features: list[Tensor]) -> Tensor:
        where = self.where(features[0])
        what = enlarged(self.what(features[-1]), where)
        out: Tensor = self.blend(torch.cat([what, where], 1))
        return out


class GridPool(nn.Module):
    """Adaptive average pooling as two products, in which form it exports for any size of input."""

    def __init__(self, cells: int) -> None:
        super().__init__()
        self.cells = cells

    def forward(self, features: Tensor) -> Tensor:
        rows = self._means(features.shape[2], features)
        columns = self._means(features.shape[3], features)
        return rows @ features @ columns.T

    def _means(self, length: int, like: Tensor) -> Tensor:
        cell = torch.arange(self.cells, device=like.device)[:, None]
        at = torch.arange(length, device=like.device)
        inside = (((at + 1) * self.cells > cell * length) & (at * self.cells < (cell + 1) * length)).to(like.dtype)
        return inside / inside.sum(1, keepdim=True)


def with_exportable_pooling(head: nn.Module) -> nn.Module:
    """The same head, with a `GridPool` for each adaptive pooling to several cells."""
    for parent in list(head.modules()):
        for name, pool in parent.named_children():
            if isinstance(pool, nn.AdaptiveAvgPool2d) and isinstance(pool.output_size, int) and pool.output_size > 1:
                setattr(parent, name, GridPool(pool.output_size))
    return head
