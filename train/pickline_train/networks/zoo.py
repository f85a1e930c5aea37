"""The large segmenters of the truck-load benchmark: an ImageNet encoder from timm, and a head."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pickline_train.networks.architecture import TRANSFORMERS, Architecture
from pickline_train.networks.heads import (
    CHANNELS,
    ContextEncoding,
    GridPool,
    JointUpsampling,
    PointwiseAttention,
    Sharpening,
    block,
)
from pickline_train.networks.pretrained import RESNET, pretrained
from pickline_train.networks.segmenters import SegmenterNetwork
from pickline_train.networks.trainable import FromImageNet

STRIDES = {"upernet": 32, "fastfcn": 32, "deeplabv3+": 16}
"""Of the ResNet's last stage. For the others it is dilated to 8."""
TILE, CELLS = 256, 16
"""A transformer's input, and its tokens along a side."""
TAPS = {3: 4.0, 5: 2.0, 7: 1.0, 11: 0.5}
"""The blocks whose outputs the head gets, and the zoom that gives each a ResNet's stride."""


class Last(nn.Module):
    def forward(self, features: list[Tensor]) -> Tensor:
        return features[-1]


class ZooSegmenter(SegmenterNetwork, FromImageNet):
    def __init__(self, architecture: Architecture, materials: int) -> None:
        import timm

        super().__init__(architecture)
        base = architecture.base
        self._name = TRANSFORMERS.get(base, RESNET)
        self._side, self._taps = (14 * CELLS, {11: 1.0}) if base == "dinov2" else (TILE, TAPS)
        self._options: dict[str, Any] = {"features_only": True} | (
            {"img_size": self._side, "out_indices": tuple(self._taps)}
            if base in TRANSFORMERS
            else {"output_stride": STRIDES.get(base, 8), "out_indices": (1, 2, 3, 4)}
        )
        self.encoder = timm.create_model(self._name, **self._options)
        self.mean, self.deviation = (0.5, 0.5) if base in ("vit", "beit") else (self.mean, self.deviation)
        self.head, channels = _head(base, self.encoder.feature_info.channels())
        self.dropout, self.classify = nn.Dropout2d(0.1), nn.Conv2d(channels, materials + 1, 1)
        for parent in list(self.head.modules()):
            for name, pool in parent.named_children():
                if isinstance(pool, nn.AdaptiveAvgPool2d) and isinstance(pool.output_size, int):
                    setattr(parent, name, pool if pool.output_size == 1 else GridPool(pool.output_size))

    @property
    def classifiers(self) -> list[nn.Conv2d]:
        return [self.classify]

    def start_from_imagenet(self) -> None:
        self.encoder.load_state_dict(pretrained(self._name, **self._options).state_dict())

    def logits(self, images: Tensor) -> Tensor:
        images = self.normalised(images)
        features = self._by_tiles(images) if self.architecture.base in TRANSFORMERS else self.encoder(images)
        # segmentation-models-pytorch counts the picture, and a stage at half its size, among the features.
        out: Tensor = self.classify(self.dropout(self.head([images, images, *features])))
        return out

    def _by_tiles(self, images: Tensor) -> list[Tensor]:
        """A transformer's positions are learnt for one size. DINOv2 stays as it is, so that few photos will do."""
        batch, _, height, width = images.shape
        rows, columns = (height + TILE - 1) // TILE, (width + TILE - 1) // TILE
        whole = functional.pad(images, (0, columns * TILE - width, 0, rows * TILE - height))
        tiles = whole.reshape(batch, 3, rows, TILE, columns, TILE).permute(0, 2, 4, 1, 3, 5).reshape(-1, 3, TILE, TILE)
        with torch.set_grad_enabled(torch.is_grad_enabled() and self.architecture.base != "dinov2"):
            taps = self.encoder(functional.interpolate(tiles, self._side, mode="bilinear"))
        features, channels = [], self.encoder.feature_info.channels()[0]
        for tap, zoom in zip(taps, self._taps.values(), strict=True):
            joined = tap.reshape(batch, rows, columns, -1, CELLS, CELLS).permute(0, 3, 1, 4, 2, 5)
            joined = joined.reshape(batch, channels, rows * CELLS, columns * CELLS)[..., : height // 16, : width // 16]
            features.append(functional.interpolate(joined, scale_factor=zoom, mode="bilinear"))
        return features


def _head(base: str, stages: list[int]) -> tuple[nn.Module, int]:
    """And its output's channels."""
    from segmentation_models_pytorch.decoders.deeplabv3.decoder import DeepLabV3PlusDecoder
    from segmentation_models_pytorch.decoders.upernet.decoder import PSPModule, UPerNetDecoder
    from torchvision.models.segmentation.deeplabv3 import ASPP
    from torchvision.models.segmentation.fcn import FCNHead

    match base:
        case "fcn":
            return nn.Sequential(Last(), *list(FCNHead(stages[-1], 1))[:3]), stages[-1] // 4
        case "pspnet":
            return nn.Sequential(Last(), PSPModule(stages[-1], CHANNELS)), CHANNELS
        case "deeplabv3":
            return nn.Sequential(Last(), ASPP(stages[-1], [12, 24, 36]), block(256, 256, 3)), 256
        case "deeplabv3+":
            return DeepLabV3PlusDecoder([3, 3, *stages], 5, 256, (6, 12, 18), 16, True, 0.1), 256
        case "dinov2":
            return Sharpening(stages[-1]), Sharpening.CHANNELS
        case "psanet":
            return PointwiseAttention(stages[-1]), CHANNELS
        case "fastfcn":
            return nn.Sequential(JointUpsampling(stages), ContextEncoding(4 * CHANNELS)), CHANNELS
    return UPerNetDecoder([3, 3, *stages]), 256
