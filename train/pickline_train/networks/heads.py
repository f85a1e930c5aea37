"""The heads that no well-kept library has. Each takes an encoder's features, finest first."""

import torch
from torch import Tensor, nn
from torch.nn import functional

CHANNELS, CODES = 512, 32
SPAN = 31
"""PSANet attends to this many cells each way, of 16 pixels each: all of a 256-pixel crop, from any place in it."""


def block(inputs: int, outputs: int, kernel: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


def enlarged(features: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(features, like.shape[2:], mode="bilinear")


class PointwiseAttention(nn.Module):
    """PSANet: each cell says from which others it collects, and to which it distributes."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.reduce = nn.ModuleList(block(inputs, CHANNELS) for _ in range(2))
        self.attend = nn.ModuleList(
            nn.Sequential(block(CHANNELS, CHANNELS), nn.Conv2d(CHANNELS, SPAN**2, 1, bias=False)) for _ in range(2)
        )
        self.project, self.blend = block(2 * CHANNELS, inputs), block(2 * inputs, CHANNELS, 3)

    def forward(self, features: list[Tensor]) -> Tensor:
        gathered = []
        for distributes, (reduce, attend) in enumerate(zip(self.reduce, self.attend, strict=True)):
            cells = functional.avg_pool2d(reduce(features[-1]), 2)
            weights = by_place(attend(cells))
            weights = (weights if distributes else weights.transpose(1, 2)).softmax(1)
            gathered.append((cells.flatten(2) @ weights).reshape(cells.shape))
        context = enlarged(self.project(torch.cat(gathered, 1)), features[-1])
        out: Tensor = self.blend(torch.cat([features[-1], context], 1))
        return out


def by_place(by_offset: Tensor) -> Tensor:
    """From (n, offsets, rows, columns) to what each cell says of each other: (n, cells, cells)."""
    batch, _, rows, columns = by_offset.shape
    cells = torch.arange(rows * columns, device=by_offset.device)
    down, across = (at[None] - at[:, None] + SPAN // 2 for at in (cells // columns, cells % columns))
    near = (down >= 0) & (down < SPAN) & (across >= 0) & (across < SPAN)
    offsets = ((down * SPAN + across) * near).expand(batch, -1, -1)
    return by_offset.flatten(2).transpose(1, 2).gather(2, offsets).masked_fill(~near, -30)


class JointUpsampling(nn.Module):
    """FastFCN: it stands in for a dilated encoder, by joining the last three stages of a plain one."""

    def __init__(self, inputs: list[int]) -> None:
        super().__init__()
        self.stages, joined = nn.ModuleList(block(each, CHANNELS, 3) for each in inputs[-3:]), 3 * CHANNELS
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


class ContextEncoding(nn.Module):
    """EncNet's head, as in FastFCN's paper: how the picture's cells differ from learnt codes weighs the channels."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.reduce, self.embed = block(inputs, CHANNELS), block(CHANNELS, CHANNELS)
        self.codes = nn.Parameter((2 * torch.rand(CODES, CHANNELS) - 1) / (CODES * CHANNELS) ** 0.5)
        self.softness = nn.Parameter(-torch.rand(CODES))
        self.norm, self.gate = nn.BatchNorm1d(CODES), nn.Linear(CHANNELS, CHANNELS)

    def forward(self, features: Tensor) -> Tensor:
        features = self.reduce(features)
        cells = self.embed(features).flatten(2).transpose(1, 2).float()
        with torch.autocast(cells.device.type, enabled=False):
            distances = cells.square().sum(2, keepdim=True) - 2 * cells @ self.codes.T + self.codes.square().sum(1)
            weights = (self.softness * distances).softmax(2).transpose(1, 2)
            # A mean and not the paper's sum, so that a whole photo gives what the crops of training gave.
            residuals = (weights @ cells - weights.sum(2, keepdim=True) * self.codes) / cells.shape[1]
            gains = self.gate(self.norm(residuals).relu().mean(1)).sigmoid()
        out: Tensor = features * (1 + gains[..., None, None]).to(features.dtype)
        return out


class Sharpening(nn.Module):
    """Coarse features say what lies there, and two layers on the picture say where its edge runs."""

    CHANNELS = 64

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.what = nn.Sequential(nn.BatchNorm2d(inputs), nn.Dropout2d(0.2), block(inputs, self.CHANNELS))
        self.where = nn.Sequential(nn.AvgPool2d(2), block(3, 8, 3), nn.MaxPool2d(2), block(8, 8, 3))
        self.blend = block(self.CHANNELS + 8, self.CHANNELS, 3)

    def forward(self, features: list[Tensor]) -> Tensor:
        where = self.where(features[0])
        out: Tensor = self.blend(torch.cat([enlarged(self.what(features[-1]), where), where], 1))
        return out


class GridPool(nn.Module):
    """Adaptive average pooling as two products, in which form it exports for any size of input."""

    def __init__(self, cells: int) -> None:
        super().__init__()
        self.cells = cells

    def forward(self, features: Tensor) -> Tensor:
        rows, columns = (self._means(length, features) for length in features.shape[2:])
        return rows @ features @ columns.T

    def _means(self, length: int, like: Tensor) -> Tensor:
        cell, at = torch.arange(self.cells, device=like.device)[:, None], torch.arange(length, device=like.device)
        inside = (((at + 1) * self.cells > cell * length) & (at * self.cells < (cell + 1) * length)).to(like.dtype)
        return inside / inside.sum(1, keepdim=True)
