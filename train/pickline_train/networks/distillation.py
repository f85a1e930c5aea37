"""How far a detector's outputs are from a teacher's on the same pictures."""

from typing import Any

from torch import Tensor
from torch.nn import functional

BINS = 16
"""A box side is a distribution over this many distances."""


def distillation_loss(student: dict[str, Any], teacher: dict[str, Any]) -> Tensor:
    """On the scale of Ultralytics' own loss: per confident anchor, times the batch's size."""
    scores = teacher["scores"].sigmoid()
    presence = scores.amax(1)
    class_loss = functional.binary_cross_entropy_with_logits(student["scores"], scores, reduction="sum")
    # Where the teacher sees no piece, its boxes mean nothing.
    seen = presence > 0.1
    sides = student["boxes"].transpose(1, 2)[seen].reshape(-1, BINS)
    teacher_sides = teacher["boxes"].transpose(1, 2)[seen].reshape(-1, BINS)
    box_losses = functional.cross_entropy(sides, teacher_sides.softmax(1), reduction="none").reshape(-1, 4).mean(1)
    loss: Tensor = (class_loss + (box_losses * presence[seen]).sum()) / presence.sum().clamp(min=1)
    return loss * len(scores)
