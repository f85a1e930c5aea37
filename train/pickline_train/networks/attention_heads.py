"""The attention heads of the truck-load benchmark, written from their papers.

Each reads the encoder's last stage, and gives CHANNELS channels of the same size.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pickline_train.networks.heads import CHANNELS, GridPool, block, enlarged
from pickline_train.precision import in_float

CODES = 32
SPAN = 31
"""PSANet attends to this many cells each way, of 16 pixels each: all of a 256-pixel crop, from any place in it."""
PYRAMID = (1, 2, 3, 6)
"""The regions along a side, at each of APCNet's scales."""
BLOCK = 8
"""The side of ISANet's blocks, in cells."""


def attended(queries: Tensor, keys: Tensor, values: Tensor, scale: float = 1) -> Tensor:
    """For each cell of `queries`, a mean of the cells of `values`, weighted by how well their `keys` match it."""
    weights = (scale * keys.flatten(2).transpose(1, 2) @ queries.flatten(2)).softmax(1)
    return (values.flatten(2) @ weights).reshape(queries.shape[0], -1, *queries.shape[2:])


class PointwiseAttention(nn.Module):
    """PSANet's head (Zhao et al. 2018): each cell says from which others it collects, and to which it distributes."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.reduce = nn.ModuleList(block(inputs, CHANNELS) for _ in range(2))
        self.attend = nn.ModuleList(
            nn.Sequential(block(CHANNELS, CHANNELS), nn.Conv2d(CHANNELS, SPAN**2, 1, bias=False)) for _ in range(2)
        )
        self.project = block(2 * CHANNELS, inputs)
        self.blend = block(2 * inputs, CHANNELS, 3)

    def forward(self, stages: list[Tensor]) -> Tensor:
        features = stages[-1]
        gathered = []
        for reduce, attend, collects in zip(self.reduce, self.attend, (True, False), strict=True):
            cells = functional.avg_pool2d(reduce(features), 2)
            weights = by_place(attend(cells))
            if collects:
                weights = weights.transpose(1, 2)
            gathered.append((cells.flatten(2) @ weights.softmax(1)).reshape(cells.shape))
        context = enlarged(self.project(torch.cat(gathered, 1)), features)
        out: Tensor = self.blend(torch.cat([features, context], 1))
        return out


def by_place(by_offset: Tensor) -> Tensor:
    """From (n, offsets, rows, columns) to what each cell says of each other: (n, cells, cells)."""
    batch, _, rows, columns = by_offset.shape
    cells = torch.arange(rows * columns, device=by_offset.device)
    row = cells // columns
    column = cells % columns
    down = row[None] - row[:, None] + SPAN // 2
    across = column[None] - column[:, None] + SPAN // 2
    near = (down >= 0) & (down < SPAN) & (across >= 0) & (across < SPAN)
    offsets = ((down * SPAN + across) * near).expand(batch, -1, -1)
    return by_offset.flatten(2).transpose(1, 2).gather(2, offsets).masked_fill(~near, -30)


class ContextEncoding(nn.Module):
    """EncNet's head (Zhang et al. 2018): how the picture's cells differ from learnt codes weighs the channels."""

    def __init__(self, inputs: int, kernel: int) -> None:
        super().__init__()
        self.reduce = block(inputs, CHANNELS, kernel)
        self.embed = block(CHANNELS, CHANNELS)
        self.codes = nn.Parameter((2 * torch.rand(CODES, CHANNELS) - 1) / (CODES * CHANNELS) ** 0.5)
        self.softness = nn.Parameter(-torch.rand(CODES))
        self.norm = nn.BatchNorm1d(CODES)
        self.gate = nn.Linear(CHANNELS, CHANNELS)

    def forward(self, features: Tensor) -> Tensor:
        features = self.reduce(features)
        cells = self.embed(features).flatten(2).transpose(1, 2).float()
        with in_float(cells):
            distances = cells.square().sum(2, keepdim=True) - 2 * cells @ self.codes.T + self.codes.square().sum(1)
            weights = (self.softness * distances).softmax(2).transpose(1, 2)
            # A mean and not the paper's sum, so that a whole photo gives what the crops of training gave.
            residuals = (weights @ cells - weights.sum(2, keepdim=True) * self.codes) / cells.shape[1]
            gains = self.gate(self.norm(residuals).relu().mean(1)).sigmoid()
        out: Tensor = features * (1 + gains[..., None, None]).to(features.dtype)
        return out


class ObjectContext(nn.Module):
    """OCRNet's head (Yuan et al. 2020): each cell attends to the mean features of each class's region.

    The regions come from a first, rough segmentation, which is given to `forward` as logits.
    """

    def __init__(self, inputs: int) -> None:
        super().__init__()
        narrow = CHANNELS // 2
        self.reduce = block(inputs, CHANNELS, 3)
        self.query = nn.Sequential(block(CHANNELS, narrow), block(narrow, narrow))
        self.key = nn.Sequential(block(CHANNELS, narrow), block(narrow, narrow))
        self.value = block(CHANNELS, narrow)
        self.project = block(narrow, CHANNELS)
        self.blend = block(2 * CHANNELS, CHANNELS)

    def forward(self, features: Tensor, regions: Tensor) -> Tensor:
        cells = self.reduce(features)
        objects = (cells.flatten(2) @ regions.flatten(2).softmax(2).transpose(1, 2)).unsqueeze(3)
        context = attended(self.query(cells), self.key(objects), self.value(objects), (CHANNELS // 2) ** -0.5)
        out: Tensor = self.blend(torch.cat([self.project(context), cells], 1))
        return out


class NonLocal(nn.Module):
    """A head with one non-local block (Wang et al. 2018), in which each cell attends to every other."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        narrow = CHANNELS // 2
        self.reduce = block(inputs, CHANNELS, 3)
        self.query = nn.Conv2d(CHANNELS, narrow, 1)
        self.key = nn.Conv2d(CHANNELS, narrow, 1)
        self.value = nn.Conv2d(CHANNELS, narrow, 1)
        self.project = nn.Conv2d(narrow, CHANNELS, 1, bias=False)
        self.norm = nn.BatchNorm2d(CHANNELS)
        nn.init.zeros_(self.norm.weight)  # the block starts as the identity
        self.refine = block(CHANNELS, CHANNELS, 3)
        self.blend = block(inputs + CHANNELS, CHANNELS, 3)

    def forward(self, features: Tensor) -> Tensor:
        cells = self.reduce(features)
        context = attended(self.query(cells), self.key(cells), self.value(cells), (CHANNELS // 2) ** -0.5)
        cells = self.refine(cells + self.norm(self.project(context)))
        out: Tensor = self.blend(torch.cat([features, cells], 1))
        return out


class AdaptiveContext(nn.Module):
    """One scale of APCNet. Each cell, guided by the whole picture's mean, weighs the means of a grid of regions."""

    def __init__(self, inputs: int, regions: int) -> None:
        super().__init__()
        self.regions = nn.Sequential(GridPool(regions), block(inputs, CHANNELS))
        self.reduce = block(inputs, CHANNELS)
        self.whole = block(CHANNELS, CHANNELS)
        self.affinity = nn.Conv2d(CHANNELS, regions**2, 1)
        self.project = block(CHANNELS, CHANNELS)
        self.blend = block(CHANNELS, CHANNELS)

    def forward(self, features: Tensor) -> Tensor:
        cells = self.reduce(features)
        affinity = self.affinity(cells + self.whole(cells.mean((2, 3), keepdim=True))).sigmoid()
        context = (self.regions(features).flatten(2) @ affinity.flatten(2)).reshape(cells.shape)
        out: Tensor = self.blend((cells + self.project(context)).relu())
        return out


class AdaptivePyramid(nn.Module):
    """APCNet's head (He et al. 2019): adaptive context at four scales."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(AdaptiveContext(inputs, regions) for regions in PYRAMID)
        self.blend = block(inputs + len(PYRAMID) * CHANNELS, CHANNELS, 3)

    def forward(self, features: Tensor) -> Tensor:
        out: Tensor = self.blend(torch.cat([features, *(scale(features) for scale in self.scales)], 1))
        return out


class DualAttention(nn.Module):
    """DANet's head (Fu et al. 2019): the sum of attention between cells and attention between channels."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.reduce = nn.ModuleList(block(inputs, CHANNELS, 3) for _ in range(2))
        self.query = nn.Conv2d(CHANNELS, CHANNELS // 8, 1)
        self.key = nn.Conv2d(CHANNELS, CHANNELS // 8, 1)
        self.value = nn.Conv2d(CHANNELS, CHANNELS, 1)
        self.gains = nn.Parameter(torch.zeros(2))
        self.refine = nn.ModuleList(block(CHANNELS, CHANNELS, 3) for _ in range(2))

    def forward(self, features: Tensor) -> Tensor:
        cells = self.reduce[0](features)
        by_cell = cells + self.gains[0] * attended(self.query(cells), self.key(cells), self.value(cells))
        cells = self.reduce[1](features)
        channels = cells.flatten(2)
        # A mean and not the paper's sum, so that a whole photo gives what the crops of training gave.
        weights = (channels @ channels.transpose(1, 2) / channels.shape[2]).softmax(2)
        by_channel = cells + self.gains[1] * (weights @ channels).reshape(cells.shape)
        out: Tensor = self.refine[0](by_cell) + self.refine[1](by_channel)
        return out


class SelfAttention(nn.Module):
    """One of ISANet's two steps: attention among all the cells of each map in a batch."""

    def __init__(self) -> None:
        super().__init__()
        narrow = CHANNELS // 2
        self.query = nn.Sequential(block(CHANNELS, narrow), block(narrow, narrow))
        self.key = nn.Sequential(block(CHANNELS, narrow), block(narrow, narrow))
        self.value = nn.Conv2d(CHANNELS, CHANNELS, 1)
        self.project = block(CHANNELS, CHANNELS)

    def forward(self, cells: Tensor) -> Tensor:
        context = attended(self.query(cells), self.key(cells), self.value(cells), (CHANNELS // 2) ** -0.5)
        out: Tensor = self.project(context)
        return out


class InterlacedAttention(nn.Module):
    """ISANet's head (Huang et al. 2019): attention among cells a whole number of blocks apart, then within blocks."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.reduce = block(inputs, CHANNELS, 3)
        self.far = SelfAttention()
        self.near = SelfAttention()
        self.blend = block(2 * CHANNELS, CHANNELS)

    def forward(self, features: Tensor) -> Tensor:
        cells = self.reduce(features)
        out: Tensor = self.blend(torch.cat([self.context(cells), cells], 1))
        return out

    def context(self, cells: Tensor) -> Tensor:
        batch, _, height, width = cells.shape
        rows = (height + BLOCK - 1) // BLOCK
        columns = (width + BLOCK - 1) // BLOCK
        whole = functional.pad(cells, (0, columns * BLOCK - width, 0, rows * BLOCK - height))
        spread = whole.reshape(batch, CHANNELS, rows, BLOCK, columns, BLOCK).permute(0, 3, 5, 1, 2, 4)
        spread = self.far(spread.reshape(-1, CHANNELS, rows, columns))
        blocks = spread.reshape(batch, BLOCK, BLOCK, CHANNELS, rows, columns).permute(0, 4, 5, 3, 1, 2)
        blocks = self.near(blocks.reshape(-1, CHANNELS, BLOCK, BLOCK))
        joined: Tensor = blocks.reshape(batch, rows, columns, CHANNELS, BLOCK, BLOCK).permute(0, 3, 1, 4, 2, 5)
        return joined.reshape(batch, CHANNELS, rows * BLOCK, columns * BLOCK)[..., :height, :width]
