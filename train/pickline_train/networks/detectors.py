"""FE-YOLO, which is YOLOv8n with FasterNet blocks in its backbone and attention in its neck, and its relatives."""

import math
from typing import Any

import PIL.Image
import torch
from torch import Tensor, nn
from ultralytics.nn.modules import C2f, Conv
from ultralytics.nn.tasks import DetectionModel, yaml_model_load
from ultralytics.utils import patches
from ultralytics.utils.torch_utils import initialize_weights

from pickline_train.networks.architecture import Architecture
from pickline_train.networks.attention import ATTENTIONS
from pickline_train.networks.distillation import distillation_loss
from pickline_train.networks.trainable import BaseNetwork, Batch
from pickline_train.precision import in_bf16, in_float

# Ultralytics puts in its own, which on a damaged picture fails to import a plugin and hides the cause.
PIL.Image.open = patches._image_open

ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU}


class FasterBlock(nn.Module):
    """FasterNet's block: a 3x3 convolution on a quarter of the channels, then a pointwise pair that widens by 2."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.partial = nn.Conv2d(channels // 4, channels // 4, 3, padding=1, bias=False)
        self.widen = Conv(channels, 2 * channels, 1)
        self.narrow = nn.Conv2d(2 * channels, channels, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        quarter = self.partial.in_channels
        mixed = torch.cat([self.partial(x[:, :quarter]), x[:, quarter:]], 1)
        out: Tensor = x + self.narrow(self.widen(mixed))
        return out


class DetectorNetwork(DetectionModel, BaseNetwork):
    """A YOLO detector. Ultralytics builds the base, and its layers are then exchanged on this instance alone."""

    # Ultralytics' own attributes, which have no types.
    model: Any
    save: list[int]
    criterion: Any
    predict: Any

    def __init__(self, architecture: Architecture, materials: int) -> None:
        layout = yaml_model_load(self._layout_file(architecture))
        depth, width, most = layout["scales"]["n"]
        layout["scales"] = {"n": [depth, width * architecture.width, most]}
        super().__init__(layout | {"nc": materials}, verbose=False)
        self.architecture = architecture
        for index, layer in enumerate(self.model):
            if isinstance(layer, C2f):
                self._vary(layer, "backbone" if index < len(layout["backbone"]) else "neck")
        if architecture.width != 1:
            self._scale_box_head(architecture.width)
        set_activation(self, architecture.activation)

    @property
    def classifiers(self) -> list[Any]:
        head = self.model[-1]
        return [branch[-1] for branch in (*head.cv3, *getattr(head, "one2one_cv3", ()))]

    def loss(self, batch: Batch, preds: Any = None) -> Any:
        """Ultralytics' forward calls this with a batch. One with a `teacher`'s outputs adds the distillation loss."""
        with in_float(batch["img"]):
            if preds is None:
                preds = in_bf16(self.predict, batch["img"], self.bf16)
            losses, parts = super().loss(batch, preds)
            if "teacher" in batch:
                losses = losses.sum() + batch["teacher_weight"] * distillation_loss(preds, batch["teacher"])
        return losses, parts

    @staticmethod
    def _layout_file(architecture: Architecture) -> str:
        return f"{architecture.base}.yaml"

    def _vary(self, c2f: C2f, part: str) -> None:
        if self.architecture.faster in (part, "all"):
            c2f.m = nn.ModuleList(FasterBlock(c2f.c) for _ in c2f.m)
        if part == "neck" and self.architecture.attention != "none":
            attention = ATTENTIONS[self.architecture.attention](c2f.cv2.conv.out_channels)
            c2f.cv2 = nn.Sequential(c2f.cv2, attention)

    def _scale_box_head(self, width: float) -> None:
        """The stock box head keeps 64 channels at any width, which is a third of a half-width network."""
        head = self.model[-1]
        channels = math.ceil(8 * width) * 8
        for level, (first, _, last) in enumerate(head.cv2):
            head.cv2[level] = nn.Sequential(
                Conv(first.conv.in_channels, channels, 3),
                Conv(channels, channels, 3),
                nn.Conv2d(channels, last.out_channels, 1),
            )
        head.bias_init()


def set_activation(network: nn.Module, activation: str) -> None:
    """Also gives new layers Ultralytics' settings for batch norm."""
    for module in network.modules():
        if isinstance(module, Conv) and not isinstance(module.act, nn.Identity):
            module.act = ACTIVATIONS[activation]()
    initialize_weights(network)
