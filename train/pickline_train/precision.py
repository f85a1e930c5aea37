"""Mixed precision: a network's layers may run in BF16, while its outputs, box decoding and losses stay in float.

Ultralytics' own mixed precision is left off. It puts the loss under autocast too, and works on CUDA alone.
"""

from collections.abc import Callable
from typing import Any

import torch

CPU_BF16_FEATURES = ("avx512_bf16", "amx_bf16", "bf16")


def has_bf16(device: torch.device) -> bool:
    """Without the instructions, BF16 is emulated and many times slower than float."""
    if device.type == "cuda":
        return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in CPU_BF16_FEATURES)


def placed(network: Any, device: torch.device) -> Any:
    """The network on its device, in the form in which it trains fastest there."""
    network.bf16 = has_bf16(device)
    if device.type == "cpu":
        keep_grouped_convolutions_in_float(network)
    return network.to(device, memory_format=torch.channels_last)


def device_of(network: torch.nn.Module) -> torch.device:
    return next(network.parameters()).device


def in_bf16(forward: Callable[[torch.Tensor], Any], images: torch.Tensor, enabled: bool) -> Any:
    """The outputs come back in float, since eight bits of mantissa cannot place a box."""
    if not enabled:
        return forward(images)
    with torch.autocast(images.device.type, torch.bfloat16):
        return floats(forward(images))


def in_float(like: torch.Tensor) -> torch.autocast:
    """A context without autocast on this tensor's device, whatever the caller has switched on."""
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


class _FloatConv2d(torch.nn.Conv2d):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        with in_float(input):
            return super().forward(input.float())


def keep_grouped_convolutions_in_float(network: torch.nn.Module) -> None:
    """In BF16 on a CPU, torch 2.14's gradient of a depthwise convolution is slow, and wrong if that is dilated."""
    for layer in network.modules():
        if type(layer) is torch.nn.Conv2d and layer.groups > 1:
            layer.__class__ = _FloatConv2d


def floats(outputs: Any) -> Any:
    """The same dicts, lists and tuples, with each floating-point tensor in FP32."""
    if isinstance(outputs, dict):
        return {name: floats(each) for name, each in outputs.items()}
    if isinstance(outputs, list | tuple):
        return type(outputs)(map(floats, outputs))
    if isinstance(outputs, torch.Tensor) and outputs.is_floating_point():
        return outputs.float()
    return outputs
