"""The large segmenters of the truck-load benchmark: an ImageNet encoder from timm, and a head."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from pickline_train.architecture import TRANSFORMERS, Architecture
from pickline_train.heads import CHANNELS, ContextEncoding, GridPool, JointUpsampling, PointwiseAttention, block
from pickline_train.pretrained import pretrained
from pickline_train.segmenters import FromImageNet

RESNET = "resnet50.a1_in1k"
STRIDES = {"upernet": 32, "fastfcn": 32, "deeplabv3+": 16}
"""Of the ResNet's last stage. For the others it is dilated to 8."""
TILE, TAPS = 256, (3, 5, 7, 11)
"""A transformer's input, and the blocks whose outputs the head gets."""


class Last(nn.Module):
    def forward(self, features: list[Tensor]) -> Tensor:
        return features[-1]


class ZooSegmenter(FromImageNet):
    def __init__(self, architecture: Architecture, materials: int) -> None:
        import timm

        super().__init__(architecture)
        base = architecture.base
        self._name = TRANSFORMERS.get(base, RESNET)
        self._options: dict[str, Any] = {"features_only": True} | (
            {"img_size": TILE, "out_indices": TAPS}
            if base in TRANSFORMERS
            else {"output_stride": STRIDES.get(base, 8), "out_indices": (1, 2, 3, 4)}
        )
        self.encoder = timm.create_model(self._name, **self._options)
        self.mean, self.deviation = (0.5, 0.5) if base in TRANSFORMERS else (self.mean, self.deviation)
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
        """A transformer's positions are learnt for one size. Its four taps are resized to a ResNet's strides."""
        batch, _, height, width = images.shape
        rows, columns = (height + TILE - 1) // TILE, (width + TILE - 1) // TILE
        whole = functional.pad(images, (0, columns * TILE - width, 0, rows * TILE - height))
        tiles = whole.reshape(batch, 3, rows, TILE, columns, TILE).permute(0, 2, 4, 1, 3, 5).reshape(-1, 3, TILE, TILE)
        features, side = [], TILE // 16
        for tap, zoom in zip(self.encoder(tiles), (4.0, 2.0, 1.0, 0.5), strict=True):
            joined = tap.reshape(batch, rows, columns, -1, side, side).permute(0, 3, 1, 4, 2, 5)
            joined = joined.reshape(batch, 768, rows * side, columns * side)[:, :, : height // 16, : width // 16]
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
        case "psanet":
            return PointwiseAttention(stages[-1]), CHANNELS
        case "fastfcn":
            return nn.Sequential(JointUpsampling(stages), ContextEncoding(4 * CHANNELS)), CHANNELS
    return UPerNetDecoder([3, 3, *stages]), 256
