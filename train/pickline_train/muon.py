"""Muon for the convolutions, and AdamW for the rest.

Brightness and colour dominate a plain gradient, while what tells tile from concrete is faint texture. Muon gives
every direction of a layer's update the same length, so the faint ones are learnt as early. torch's and
Ultralytics' own versions compute in BF16, which most processors only emulate.
"""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
WEIGHT_DECAY = 0.03
ADAM_RMS = 0.2
"""The usual size of AdamW's update, which Muon's is scaled to so that both share a learning rate."""
QUINTIC = 3.4445, -4.775, 2.0315
"""Five rounds of this polynomial take any singular value from 0.003 to 1 close to 1."""


class Muon(torch.optim.AdamW):
    """An optimiser. Its first group, the inner convolutions, gets Muon's update, and its second gets AdamW's."""

    def __init__(self, network: nn.Module, lr: float, momentum: float = MOMENTUM, decay: float = WEIGHT_DECAY) -> None:
        outputs = set(network.classifiers)  # type: ignore[arg-type]
        inner = [layer.weight for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer not in outputs]
        matrices = {weight for weight in inner if weight.requires_grad and len(weight) > 1}
        rest = [each for each in network.parameters() if each not in matrices]
        groups = [
            {"params": [each for each in inner if each in matrices], "weight_decay": decay},
            {"params": rest, "weight_decay": 0},
        ]
        super().__init__(groups, lr, (momentum, 0.999))

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        for weight in group["params"]:
            if weight.grad is None:
                continue
            # torch reads "step" from each state that it loads.
            state = self.state[weight]
            if not state:
                state.update(step=0, mean=torch.zeros_like(weight))
            state["mean"].lerp_(weight.grad, 1 - group["betas"][0])
            update = _orthogonalised(weight.grad.lerp(state["mean"], group["betas"][0]).flatten(1))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.add_(update.view(weight.shape), alpha=-group["lr"] * ADAM_RMS * max(update.shape) ** 0.5)
            weight.grad = None  # so that AdamW passes it over
        return super().step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T.contiguous()
    a, b, c = QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
