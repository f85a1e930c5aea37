"""FE-YOLO rearranged for a device. The function stays the same, with fewer copies between the convolutions."""

import copy

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import C2f

from pickline_train.network import FEYOLO, FasterBlock

WIDEST_MERGED = 32
"""Up to this many channels, slicing and joining them takes longer than convolving them all."""


class Deployed(nn.Module):
    """Takes raw BGR pixels, channels last."""

    def __init__(self, network: FEYOLO) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).eval().fuse(verbose=False)
        layers = self.network.model
        layers[0].conv.weight = nn.Parameter(layers[0].conv.weight.flip(1) / 255)
        layers[-1].export, layers[-1].dynamic, layers[-1].format = True, True, "onnx"
        for index, layer in enumerate(layers):
            if isinstance(layer, C2f):
                layers[index] = _UnsplitC2f(layer)

    def forward(self, pixels: Tensor) -> Tensor:
        detections: Tensor = self.network(pixels.to(torch.float32).permute(0, 3, 1, 2))
        return detections


class _UnsplitC2f(nn.Module):
    """Two convolutions in place of one whose output is cut in half."""

    def __init__(self, c2f: C2f) -> None:
        super().__init__()
        self.f, self.i = c2f.f, c2f.i
        halves = zip(c2f.cv1.conv.weight.chunk(2), c2f.cv1.conv.bias.chunk(2), strict=True)
        self.halves = nn.ModuleList(nn.Sequential(_conv(weight, bias), c2f.cv1.act) for weight, bias in halves)
        self.blocks = nn.ModuleList(
            _MergedBlock(block) if isinstance(block, FasterBlock) and c2f.c <= WIDEST_MERGED else block
            for block in c2f.m
        )
        self.join = c2f.cv2

    def forward(self, x: Tensor) -> Tensor:
        parts = [half(x) for half in self.halves]
        for block in self.blocks:
            parts.append(block(parts[-1]))
        joined: Tensor = self.join(torch.cat(parts, 1))
        return joined


class _MergedBlock(nn.Module):
    """No activation lies between the partial convolution and the widening, so one 3x3 does both."""

    def __init__(self, block: FasterBlock) -> None:
        super().__init__()
        widen, quarter = block.widen.conv, block.partial.in_channels
        weight = nn.functional.pad(widen.weight, (1, 1, 1, 1))
        weight[:, :quarter] = torch.einsum("om,mihw->oihw", widen.weight[:, :quarter, 0, 0], block.partial.weight)
        self.branch = nn.Sequential(_conv(weight, widen.bias), block.widen.act, block.narrow)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = x + self.branch(x)
        return out


def _conv(weight: Tensor, bias: Tensor) -> nn.Conv2d:
    outputs, inputs, kernel, _ = weight.shape
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    conv.weight, conv.bias = nn.Parameter(weight.detach().clone()), nn.Parameter(bias.detach().clone())
    return conv
