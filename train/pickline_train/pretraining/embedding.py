"""Trains the embedder: to tell materials apart, and to give on any belt what DINOv2 gives for the plain piece."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from pickline.vision.card import UNKNOWN, Card
from pickline_train.architecture import CLASSIFIER, TRANSFORMERS, Architecture
from pickline_train.cpu import placed
from pickline_train.embedder import APPEARANCE_SIZE, MATERIAL_SIZE, Embedder
from pickline_train.pretrained import DEVIATION, MEAN, pretrained
from pickline_train.pretraining.close_up_batches import CLASSES, PLAIN_GREY, SIDE, CloseUpBatches, turned
from pickline_train.pretraining.loop import Batch, Run, as_input, echoed, fit
from pickline_train.pretraining.sources import Sources
from pickline_train.weights import WEIGHTS_FILE, Weights, size_of

EMBEDDER = Architecture(**CLASSIFIER | {"task": "embed"}, backbone="mobilenetv4_conv_small.e2400_r224_in1k", side=SIDE)
TEACHER_SIDE = 126
COLOUR_WEIGHT = 25.0
"""DINOv2 was taught to ignore colour, so the piece's mean colour is added to its features, at about a fifth of them."""
FITTING_BATCHES = 16
BACKBONE_RATE, HEAD_RATE, DECAY = 0.0007, 0.002, 0.05
LOGIT_SCALE, SMOOTHING, APPEARANCE_WEIGHT = 12.0, 0.05, 4.0


class Teacher:
    """The main components of DINOv2's features of a piece, and of its colour."""

    def __init__(self, batches: Iterator[Batch], device: torch.device) -> None:
        self._network = pretrained(TRANSFORMERS["dinov2"], img_size=TEACHER_SIDE, num_classes=0).to(device)
        features = torch.cat([self._features(batch["plain"]) for batch in itertools.islice(batches, FITTING_BATCHES)])
        self._mean = features.mean(0)
        self._axes = torch.linalg.eigh(torch.cov(features.T)).eigenvectors[:, -APPEARANCE_SIZE:]

    def __call__(self, plain: Tensor) -> Tensor:
        return functional.normalize((self._features(plain) - self._mean) @ self._axes)

    def adopt(self, path: Path) -> None:
        """Takes the components that an earlier start of this run has saved, or saves its own."""
        if path.exists():
            self._mean, self._axes = torch.load(path, self._mean.device, weights_only=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.save((self._mean, self._axes), path)

    @torch.no_grad()
    def _features(self, plain: Tensor) -> Tensor:
        images = as_input(plain)
        enlarged = functional.interpolate(images, (TEACHER_SIDE, TEACHER_SIDE), mode="bilinear")
        with torch.autocast("cuda", torch.bfloat16, enabled=plain.is_cuda):
            features = self._network((enlarged - MEAN) / DEVIATION).float()
        on_piece = (plain != PLAIN_GREY).any(3)[:, None]
        colour = ((images * on_piece).sum((2, 3)) / on_piece.sum((2, 3)).clamp(min=1) + 0.05).log()
        chroma = colour - 0.8 * colour.mean(1, keepdim=True)
        return torch.cat([features, COLOUR_WEIGHT * chroma], 1)


def train_embedder(sources: Sources, run: Run) -> None:
    """The result has no examples yet."""
    network = Embedder(EMBEDDER, 0)
    network.start_from_imagenet()
    centres = nn.Linear(MATERIAL_SIZE, len(CLASSES), bias=False)
    model = nn.ModuleList([placed(network, run.device), centres.to(run.device)])
    batches = echoed(run.batches(CloseUpBatches(sources, run.batch)), turned)
    teacher = Teacher(batches, run.device)
    teacher.adopt(run.folder / "teacher.pt")

    def loss() -> Tensor:
        batch = next(batches)
        material, appearance = network.heads(as_input(batch["pixels"]))
        logits = LOGIT_SCALE * material @ functional.normalize(centres.weight).T
        naming = functional.cross_entropy(logits, batch["classes"], label_smoothing=SMOOTHING)
        unlikeness = 1 - (appearance * teacher(batch["plain"])).sum(1).mean()
        return naming + APPEARANCE_WEIGHT * unlikeness

    heads = [*network.material.parameters(), *network.appearance.parameters(), centres.weight]
    groups = [{"params": [*network.backbone.parameters()], "lr": BACKBONE_RATE}, {"params": heads, "lr": HEAD_RATE}]
    fit(model, torch.optim.AdamW(groups, weight_decay=DECAY, fused=True), loss, run)
    parameters, gflops = size_of(network.cpu())
    card = Card(
        task="embed",
        network=str(EMBEDDER),
        materials=(UNKNOWN,),
        photo_side=SIDE,
        input_size=(SIDE, SIDE),
        mm_per_px=None,
        parameters=parameters,
        gflops=gflops,
        training_data=sources.credits,
    )
    Weights(network, card).save(run.folder / WEIGHTS_FILE)
