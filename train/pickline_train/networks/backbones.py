"""YOLOv8n on the light backbones that the FE-YOLO paper compares in its table 2."""

from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import SPPF, Conv, Index

from pickline_train.networks.architecture import Architecture
from pickline_train.networks.detectors import DetectorNetwork, set_activation

STAGE_LAYERS = (4, 6, 8)
"""The layers of YOLOv8n whose outputs, at strides 8, 16 and 32, go on to SPPF and the neck."""
SPPF_LAYER = 9
JOINING_LAYERS = (15, 12)
"""The neck's C2f layers that read the first two of those outputs, each joined to the layer three before it."""
TIMM_BACKBONES: dict[str, tuple[str, dict[str, Any]]] = {
    "mobilenetv3": ("mobilenetv3_small_100", {}),
    "ghostnet": ("ghostnet_050", {}),
    "fasternet": ("fasternet_t0", {"embed_dim": 16}),
}
"""The paper names no variants. These are chosen by its sizes, as is ShuffleNetV2 at twice its width."""


class TimmStages(nn.Module):
    """The last three stages of a backbone from timm."""

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        import timm

        super().__init__()
        self.stock = timm.create_model(name, features_only=True, out_indices=(-3, -2, -1), **options)

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.stock(images))


class ShuffleNetStages(nn.Module):
    """The last three stages of torchvision's ShuffleNetV2."""

    def __init__(self) -> None:
        from torchvision.models import shufflenet_v2_x2_0

        super().__init__()
        stock = shufflenet_v2_x2_0()
        self.stem = nn.Sequential(stock.conv1, stock.maxpool)
        self.stages = nn.ModuleList([stock.stage2, stock.stage3, stock.stage4])

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [self.stem(images)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


class LightBackboneDetector(DetectorNetwork):
    """YOLOv8n's SPPF, neck and head on another backbone. It starts from random weights, as its rivals do."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        super().__init__(architecture, materials)
        name = architecture.base
        backbone = TimmStages(*TIMM_BACKBONES[name]) if name in TIMM_BACKBONES else ShuffleNetStages()
        with torch.no_grad():
            channels = [stage.shape[1] for stage in backbone.eval()(torch.zeros(1, 3, 64, 64))]
        self._exchange_backbone(backbone)
        self._fit_neck(channels)
        set_activation(self.train(), architecture.activation)

    @staticmethod
    def _layout_file(architecture: Architecture) -> str:
        return "yolov8n.yaml"

    def _exchange_backbone(self, backbone: nn.Module) -> None:
        """Each layer keeps its number, since the neck names its inputs by number."""
        self._put(0, backbone)
        self.save.append(0)
        for number in range(1, SPPF_LAYER):
            if number in STAGE_LAYERS:
                self._put(number, Index(STAGE_LAYERS.index(number)), source=0)
            else:
                self._put(number, nn.Identity())

    def _fit_neck(self, channels: list[int]) -> None:
        self._put(SPPF_LAYER, SPPF(channels[-1], self.model[SPPF_LAYER].cv2.conv.out_channels))
        for number, from_backbone in zip(JOINING_LAYERS, channels, strict=False):
            from_neck = self.model[number - 3].cv2.conv.out_channels
            c2f = self.model[number]
            c2f.cv1 = Conv(from_neck + from_backbone, 2 * c2f.c)

    def _put(self, number: int, layer: Any, source: int = -1) -> None:
        layer.i = number
        layer.f = source
        self.model[number] = layer
