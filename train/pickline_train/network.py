"""FE-YOLO: YOLOv8n with FasterNet blocks in its backbone and channel attention in its neck."""

import math
from typing import Any, Literal

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn
from ultralytics.nn.modules import C2f, Conv
from ultralytics.nn.tasks import DetectionModel, yaml_model_load
from ultralytics.utils.torch_utils import initialize_weights

ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU}


class Architecture(BaseModel):
    """The defaults are FE-YOLO as published."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: float = Field(1.0, ge=0.25, le=4)
    """Channels, as a share of YOLOv8n's."""
    activation: Literal["relu", "silu"] = "silu"

    def __str__(self) -> str:
        return f"FE-YOLO, width {self.width:g}, {self.activation}"


class FasterBlock(nn.Module):
    """A 3x3 convolution on a quarter of the channels, then a pointwise pair that widens by 2."""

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


class ECA(nn.Module):
    """Efficient channel attention: each channel is weighted by the means of its neighbours."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        kernel = int((math.log2(channels) + 1) / 2) | 1
        self.conv = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        weights: Tensor = self.conv(x.mean((2, 3)).unsqueeze(1)).sigmoid()
        return x * weights.reshape(-1, x.shape[1], 1, 1)


class FEYOLO(DetectionModel):
    """Ultralytics builds YOLOv8n, and its layers are then exchanged on this instance alone."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        layout = yaml_model_load("yolov8n.yaml")
        depth, width, most = layout["scales"]["n"]
        layout["scales"] = {"n": [depth, width * architecture.width, most]}
        super().__init__(layout | {"nc": materials}, verbose=False)
        self.architecture = architecture
        self.bf16 = False
        """Whether training on a CPU runs the network in BF16, which Ultralytics offers only on CUDA."""
        for index, layer in enumerate(self.model):
            if isinstance(layer, C2f) and index < len(layout["backbone"]):
                layer.m = nn.ModuleList(FasterBlock(layer.c) for _ in layer.m)
            elif isinstance(layer, C2f):
                layer.cv2 = nn.Sequential(layer.cv2, ECA(layer.cv2.conv.out_channels))
        self._narrow_box_head(architecture.width)
        for module in self.modules():
            if isinstance(module, Conv) and not isinstance(module.act, nn.Identity):
                module.act = ACTIVATIONS[architecture.activation]()
        initialize_weights(self)

    def loss(self, batch: dict[str, Any], preds: Any = None) -> Any:
        if self.bf16 and preds is None:
            with torch.autocast("cpu", torch.bfloat16):
                preds = self.predict(batch["img"])
            # Eight bits of mantissa cannot place a box, so the loss is worked out in float.
            preds = {**preds, "boxes": preds["boxes"].float(), "scores": preds["scores"].float()}
        return super().loss(batch, preds)

    def _narrow_box_head(self, width: float) -> None:
        """The stock box head keeps 64 channels at any width, which is a third of a half-width network."""
        head, channels = self.model[-1], math.ceil(8 * width) * 8
        for level, (first, _, last) in enumerate(head.cv2):
            head.cv2[level] = nn.Sequential(
                Conv(first.conv.in_channels, channels, 3),
                Conv(channels, channels, 3),
                nn.Conv2d(channels, last.out_channels, 1),
            )
        head.bias_init()
