"""The large segmenters of the truck-load benchmark: an ImageNet encoder from timm, and a head."""

import copy
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from pickline_train.networks.architecture import TRANSFORMERS, Architecture
from pickline_train.networks.attention_heads import (
    AdaptivePyramid,
    ContextEncoding,
    DualAttention,
    InterlacedAttention,
    NonLocal,
    ObjectContext,
    PointwiseAttention,
)
from pickline_train.networks.heads import (
    CHANNELS,
    EdgeRefinement,
    JointUpsampling,
    LastStage,
    block,
    with_exportable_pooling,
)
from pickline_train.networks.pretrained import RESNET, pretrained
from pickline_train.networks.segmenters import SegmenterNetwork, mask_losses
from pickline_train.networks.trainable import SIZED_AT, Batch, FromImageNet, Losses, flops_of
from pickline_train.precision import in_bf16

STRIDES = {"upernet": 32, "fastfcn": 32, "deeplabv3+": 16}
"""Of the ResNet's last stage. For the others it is dilated to 8."""
TILE = 256
"""A transformer sees the picture in tiles of this side."""
CELLS = 16
"""Its tokens along a tile's side."""
REGION_LOSS_WEIGHT = 0.4
LAST_STAGE_HEADS = {
    "non-local": NonLocal,
    "apcnet": AdaptivePyramid,
    "danet": DualAttention,
    "isanet": InterlacedAttention,
}


class ZooSegmenter(SegmenterNetwork, FromImageNet):
    """A segmenter made of an encoder from timm, a head, and one classifying layer."""

    large = True

    def __init__(self, architecture: Architecture, materials: int, encoder: str, **options: Any) -> None:
        import timm

        super().__init__(architecture)
        self._encoder_name = encoder
        self._encoder_options = {"features_only": True} | options
        self.encoder = timm.create_model(encoder, **self._encoder_options)
        head, channels = _head(architecture.base, self.encoder.feature_info.channels())
        self.head = with_exportable_pooling(head)
        self.dropout = nn.Dropout2d(0.1)
        self.classify = nn.Conv2d(channels, materials + 1, 1)

    @property
    def classifiers(self) -> list[Any]:
        return [self.classify]

    def start_from_imagenet(self) -> None:
        self.encoder.load_state_dict(pretrained(self._encoder_name, **self._encoder_options).state_dict())

    def count_flops(self) -> float:
        """Attention costs more than in proportion to the area. Tensors with no data count the whole picture at once."""
        return flops_of(copy.deepcopy(self).to("meta"), SIZED_AT)

    def features(self, images: Tensor) -> list[Tensor]:
        return list(self.encoder(images))

    def logits(self, images: Tensor) -> Tensor:
        images = self.normalised(images)
        # segmentation-models-pytorch counts the picture, and a stage at half its size, among the features.
        stages = [images, images, *self.features(images)]
        out: Tensor = self.classify(self.dropout(self.head(stages)))
        return out


class ResnetSegmenter(ZooSegmenter):
    """A head on ResNet-50."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        stride = STRIDES.get(architecture.base, 8)
        super().__init__(architecture, materials, RESNET, output_stride=stride, out_indices=(1, 2, 3, 4))

    @classmethod
    def learning_rate(cls, architecture: Architecture, fine_tuning: bool) -> float:
        return 0.0003


class OcrSegmenter(ResnetSegmenter):
    """OCRNet. Its rough segmentation, from the stage before the last, has a loss too, or it would show no classes."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        super().__init__(architecture, materials)
        inputs = self.encoder.feature_info.channels()[-2]
        self.regions = nn.Sequential(block(inputs, CHANNELS // 2, 3), nn.Conv2d(CHANNELS // 2, materials + 1, 1))

    @property
    def classifiers(self) -> list[Any]:
        return [self.classify, self.regions[-1]]

    def logits(self, images: Tensor) -> Tensor:
        return self._final_and_rough_logits(images)[0]

    def losses(self, batch: Batch) -> Losses:
        final, rough = in_bf16(self._final_and_rough_logits, batch["img"], self.bf16)
        loss, parts = mask_losses(final, batch)
        return loss + REGION_LOSS_WEIGHT * mask_losses(rough, batch)[0], parts

    def _final_and_rough_logits(self, images: Tensor) -> tuple[Tensor, Tensor]:
        stages = self.features(self.normalised(images))
        rough = self.regions(stages[-2])
        return self.classify(self.dropout(self.head(stages[-1], rough))), rough


class TransformerSegmenter(ZooSegmenter):
    """UPerNet's head on ViT or BEiT. Their positions are learnt for one size, so they see the picture in tiles."""

    mean = 0.5
    deviation = 0.5
    input_side = TILE
    taps: ClassVar[dict[int, float]] = {3: 4.0, 5: 2.0, 7: 1.0, 11: 0.5}
    """The blocks whose outputs the head gets, and the zoom that gives each a ResNet's stride."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        encoder = TRANSFORMERS[architecture.base]
        super().__init__(architecture, materials, encoder, img_size=self.input_side, out_indices=tuple(self.taps))

    @classmethod
    def learning_rate(cls, architecture: Architecture, fine_tuning: bool) -> float:
        return 0.0001

    def features(self, images: Tensor) -> list[Tensor]:
        batch, _, height, width = images.shape
        rows = (height + TILE - 1) // TILE
        columns = (width + TILE - 1) // TILE
        whole = functional.pad(images, (0, columns * TILE - width, 0, rows * TILE - height))
        tiles = whole.reshape(batch, 3, rows, TILE, columns, TILE).permute(0, 2, 4, 1, 3, 5).reshape(-1, 3, TILE, TILE)
        outputs = self.encoder(functional.interpolate(tiles, self.input_side, mode="bilinear"))
        channels = self.encoder.feature_info.channels()[0]
        features = []
        for output, zoom in zip(outputs, self.taps.values(), strict=True):
            joined = output.reshape(batch, rows, columns, -1, CELLS, CELLS).permute(0, 3, 1, 4, 2, 5)
            joined = joined.reshape(batch, channels, rows * CELLS, columns * CELLS)[..., : height // 16, : width // 16]
            features.append(functional.interpolate(joined, scale_factor=zoom, mode="bilinear"))
        return features


class Dinov2Segmenter(TransformerSegmenter):
    """A small head on DINOv2. The encoder stays as it is, so that few photos will do."""

    mean = FromImageNet.mean
    deviation = FromImageNet.deviation
    input_side = 14 * CELLS
    taps: ClassVar[dict[int, float]] = {11: 1.0}

    @classmethod
    def learning_rate(cls, architecture: Architecture, fine_tuning: bool) -> float:
        return 0.003

    @torch.no_grad()
    def features(self, images: Tensor) -> list[Tensor]:
        return super().features(images)


def _head(base: str, stages: list[int]) -> tuple[nn.Module, int]:
    """The head for an encoder whose stages have these channels, and the channels of its output."""
    from segmentation_models_pytorch.decoders.deeplabv3.decoder import DeepLabV3PlusDecoder
    from segmentation_models_pytorch.decoders.upernet.decoder import PSPModule, UPerNetDecoder
    from torchvision.models.segmentation.deeplabv3 import ASPP
    from torchvision.models.segmentation.fcn import FCNHead

    last = stages[-1]
    match base:
        case "fcn":
            return nn.Sequential(LastStage(), *list(FCNHead(last, 1))[:3]), last // 4
        case "pspnet":
            return nn.Sequential(LastStage(), PSPModule(last, CHANNELS)), CHANNELS
        case "deeplabv3":
            return nn.Sequential(LastStage(), ASPP(last, [12, 24, 36]), block(256, 256, 3)), 256
        case "deeplabv3+":
            return DeepLabV3PlusDecoder([3, 3, *stages], 5, 256, (6, 12, 18), 16, True, 0.1), 256
        case "upernet" | "vit" | "beit":
            return UPerNetDecoder([3, 3, *stages]), 256
        case "fastfcn":
            return nn.Sequential(JointUpsampling(stages), ContextEncoding(4 * CHANNELS, kernel=1)), CHANNELS
        case "encnet":
            return nn.Sequential(LastStage(), ContextEncoding(last, kernel=3)), CHANNELS
        case "psanet":
            return PointwiseAttention(last), CHANNELS
        case "ocrnet":
            return ObjectContext(last), CHANNELS
        case "dinov2":
            return EdgeRefinement(last), EdgeRefinement.CHANNELS
    return nn.Sequential(LastStage(), LAST_STAGE_HEADS[base](last)), CHANNELS
