"""How far a detector's outputs are from a teacher's on the same pictures."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from ultralytics.utils.tal import make_anchors

BINS = 16
"""A box side is a distribution over this many distances."""


def distillation_loss(student: dict[str, Any], teacher: dict[str, Any]) -> Tensor:
    """On the scale of Ultralytics' own loss: per confident anchor, times the batch's size."""
    scores = teacher["scores"].sigmoid()
    presence = scores.amax(1)
    naming = functional.binary_cross_entropy_with_logits(student["scores"], scores, reduction="sum")
    # Where the teacher sees no piece, its boxes mean nothing.
    seen = presence > 0.1
    sides, taught = (each["boxes"].transpose(1, 2)[seen].reshape(-1, BINS) for each in (student, teacher))
    placing = functional.cross_entropy(sides, taught.softmax(1), reduction="none").reshape(-1, 4).mean(1)
    loss: Tensor = (naming + (placing * presence[seen]).sum()) / presence.sum().clamp(min=1)
    return loss * len(scores)


def remembering_loss(student: dict[str, Any], batch: dict[str, Any]) -> Tensor:
    """Holds the student to the teacher's scores, but only within pieces that the teacher names as the labels do.

    The teacher takes a new material for one of its own, and that must not be learnt. `known` gives the student's
    number for each of the teacher's materials.
    """
    scores, side = batch["teacher"]["scores"].sigmoid(), batch["img"].shape[-1]
    known, strides = (
        torch.tensor(batch["known"], device=scores.device),
        [side / each.shape[-1] for each in student["feats"]],
    )
    points, stride = make_anchors(student["feats"], strides)
    pictures, boxes = batch["batch_idx"].long(), batch["bboxes"]
    inside = ((points * stride / side - boxes[:, None, :2]).abs() < boxes[:, None, 2:] / 2).all(2)
    presence, named = scores.max(1)
    agreeing = (inside & (known[named[pictures]] == batch["cls"])).float()
    counts = (torch.zeros_like(presence).index_add(0, pictures, agreeing) > 0) & (presence > 0.1)
    own, theirs = student["scores"][:, known[known >= 0]], scores[:, known >= 0]
    naming = functional.binary_cross_entropy_with_logits(own, theirs, reduction="none").sum(1)
    loss: Tensor = naming[counts].sum() / presence[counts].sum().clamp(min=1)
    return loss * len(scores)
