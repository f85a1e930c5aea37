"""Mixed precision: a network's layers may run in BF16, and its outputs and losses stay in float."""

from collections.abc import Callable
from typing import Any

import torch


def cpu_has_bf16() -> bool:
    """Without the instructions, BF16 is emulated and many times slower than float."""
    features = torch.cpu.get_capabilities()
    return any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def placed(network: Any, device: torch.device) -> Any:
    """On its device, in the form in which it trains fastest there."""
    network.bf16 = device.type == "cpu" and cpu_has_bf16()
    spare_from_bf16(network)
    return network.to(device, memory_format=torch.channels_last)


def in_bf16(forward: Callable[[torch.Tensor], Any], images: torch.Tensor, enabled: bool) -> Any:
    """The outputs come back in float, since eight bits of mantissa cannot place a box."""
    if not enabled:
        return forward(images)
    with torch.autocast("cpu", torch.bfloat16):
        return floats(forward(images))


class _InFloat(torch.nn.Conv2d):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float())


def spare_from_bf16(network: torch.nn.Module) -> None:
    """In BF16 on a CPU, torch 2.14's gradient of a depthwise convolution is slow, and wrong if that is dilated."""
    for layer in network.modules():
        if type(layer) is torch.nn.Conv2d and layer.groups > 1:
            layer.__class__ = _InFloat


def floats(outputs: Any) -> Any:
    if isinstance(outputs, dict):
        return {name: floats(each) for name, each in outputs.items()}
    if isinstance(outputs, list | tuple):
        return type(outputs)(map(floats, outputs))
    return outputs.float() if isinstance(outputs, torch.Tensor) and outputs.is_floating_point() else outputs
