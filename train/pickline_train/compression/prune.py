"""Structured channel pruning to a budget, with torch-pruning."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch_pruning
from torch import Tensor, nn
from ultralytics.cfg import get_cfg

from pickline.errors import PicklineError
from pickline_train.muon import Muon
from pickline_train.networks.detectors import DetectorNetwork
from pickline_train.networks.trainable import BaseNetwork
from pickline_train.networks.unfold import ChannelGate, unfold

log = logging.getLogger(__name__)

CHANNEL_STEP = 16
"""Widths become multiples of this, which fill the registers of integer kernels and the tiles of tensor cores."""
LEAST_SHARE = 1 / 4
"""Of a layer's width."""
LEAST_DEEP_SHARE = 1 / 2
"""The deep layers give the network its reach, and large pieces are rare in a batch."""
DEEP_STRIDE = 32
TRIAL_SIDE = 64
BATCHES_PER_ROUND = 8
"""Each weighs the channels, and also trains, so that the next round weighs a network that still works."""
RECOVERY_RATE = 0.003
ROUND_SHARE = 0.05
"""Of the arithmetic, removed before the channels are weighed and the budget is checked again."""


@dataclass(frozen=True, slots=True)
class _Cut:
    layer: nn.Conv2d
    channels: list[int]
    importance: float
    saving: float
    """As a share of the network's arithmetic."""


def require_prunable(network: BaseNetwork) -> DetectorNetwork:
    architecture = network.architecture
    if type(network) is DetectorNetwork and architecture.is_yolov8n and architecture.attention in ("eca", "none"):
        return network
    raise PicklineError(f"{architecture} cannot be pruned. Give FE-YOLO, or a variant with ECA or no attention.")


def prune(network: DetectorNetwork, batches: Iterator[dict[str, Any]], over_budget: Callable[[], str | None]) -> None:
    """Cuts the channels that matter least for what they cost, until `over_budget` gives None."""
    unfold(network, math.inf)
    network.architecture = network.architecture.model_copy(update={"pruned": True})
    network.args = get_cfg()
    least = _least_widths(network)
    while excess := over_budget():
        log.info("Pruning: %s", excess)
        cuts = _cheapest_cuts(network, batches, least)
        if not cuts:
            raise PicklineError(f"With every layer at its narrowest, {excess}. Give a larger budget.")
        saved = 0.0
        for cut in cuts:
            remove(network, cut.layer, cut.channels)
            saved += cut.saving
            if saved >= ROUND_SHARE:
                break
    network.criterion = None


def remove(network: DetectorNetwork, layer: nn.Conv2d, channels: list[int]) -> None:
    """Takes output channels from a layer, and from every layer that shares or reads them."""
    _dependencies(network).get_pruning_group(layer, torch_pruning.prune_conv_out_channels, channels).prune()


def _least_widths(network: DetectorNetwork) -> dict[nn.Conv2d, float]:
    least: dict[nn.Conv2d, float] = defaultdict(float)
    for layer, shape in _output_shapes(network).items():
        deep = TRIAL_SIDE / shape[-1] >= DEEP_STRIDE
        least[layer] = (LEAST_DEEP_SHARE if deep else LEAST_SHARE) * layer.out_channels
    return least


def _dependencies(network: DetectorNetwork) -> Any:
    def heads(_: nn.Module, images: Tensor) -> list[Tensor]:
        outputs: list[Tensor] = []
        hooks = [last.register_forward_hook(lambda _m, _i, out: outputs.append(out)) for last in _last_layers(network)]
        network(images)
        for hook in hooks:
            hook.remove()
        return outputs

    network.eval().requires_grad_()
    network.model[-1].dfl.requires_grad_(False)
    return torch_pruning.DependencyGraph().build_dependency(network, torch.zeros(1, 3, 64, 64), heads, verbose=False)


def _last_layers(network: DetectorNetwork) -> list[nn.Conv2d]:
    return [*network.classifiers, *(branch[-1] for branch in network.model[-1].cv2)]


def _cheapest_cuts(
    network: DetectorNetwork, batches: Iterator[dict[str, Any]], least: dict[nn.Conv2d, float]
) -> list[_Cut]:
    """One cut for each set of coupled channels, the least important for its saving first."""
    groups = [
        group
        for group in _dependencies(network).get_all_groups(_last_layers(network), [nn.Conv2d])
        if len(group[0].idxs) > CHANNEL_STEP and len(group[0].idxs) - CHANNEL_STEP >= least[group[0].dep.target.module]
    ]
    costs = _costs(network)
    cuts = []
    for group, importance in zip(groups, _importances(network, groups, batches), strict=True):
        weakest = importance.argsort()[: len(importance) % CHANNEL_STEP or CHANNEL_STEP]
        saving = len(weakest) / len(importance) * _share_of(group, costs)
        cuts.append(_Cut(group[0].dep.target.module, weakest.tolist(), float(importance[weakest].sum()), saving))
    return sorted(cuts, key=lambda cut: cut.importance / cut.saving)


def _importances(network: DetectorNetwork, groups: list[Any], batches: Iterator[dict[str, Any]]) -> list[Tensor]:
    """For each group's channels, Taylor's estimate of what the loss would suffer without them."""
    totals = [torch.zeros(len(group[0].idxs)) for group in groups]
    taylor = torch_pruning.importance.GroupTaylorImportance("sum", None, multivariable=True, target_types=[nn.Conv2d])
    optimiser = Muon(network.train(), RECOVERY_RATE, momentum=0.8, decay=0)
    for _ in range(BATCHES_PER_ROUND):
        network.zero_grad()
        network(next(batches))[0].sum().backward()
        totals = [total + taylor(group) ** 2 for total, group in zip(totals, groups, strict=True)]
        optimiser.step()
    network.eval()
    return totals


def _share_of(group: Any, costs: dict[nn.Module, float]) -> float:
    """The share of the network's arithmetic that makes or reads these channels."""
    share = 0.0
    for dependency, channels in group:
        layer = dependency.target.module
        if layer in costs:
            makes = dependency.handler.__name__ == "prune_out_channels"
            share += costs[layer] * len(channels) / (layer.out_channels if makes else layer.in_channels)
    return share


def _costs(network: DetectorNetwork) -> dict[nn.Module, float]:
    products = {layer: shape.numel() * layer.weight[0].numel() for layer, shape in _output_shapes(network).items()}
    return {layer: each / sum(products.values()) for layer, each in products.items()}


@torch.no_grad()
def _output_shapes(network: DetectorNetwork) -> dict[nn.Conv2d, torch.Size]:
    """Of each convolution but the attention's, for a picture of TRIAL_SIDE."""
    shapes: dict[nn.Conv2d, torch.Size] = {}

    def note(layer: Any, _: Any, output: Tensor) -> None:
        shapes[layer] = output.shape

    gates = {gate.mix for gate in network.modules() if isinstance(gate, ChannelGate)}
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer not in gates]
    hooks = [layer.register_forward_hook(note) for layer in layers]
    network.eval()(torch.zeros(1, 3, TRIAL_SIDE, TRIAL_SIDE))
    for hook in hooks:
        hook.remove()
    return shapes
