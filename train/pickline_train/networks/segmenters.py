"""Semantic segmenters: the light one, and the two light ones that it is compared with. Each gives coarse logits."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import Conv
from ultralytics.nn.tasks import SemanticSegmentationModel, yaml_model_load

from pickline_train.networks.architecture import Architecture
from pickline_train.networks.detectors import DetectorNetwork, set_activation
from pickline_train.networks.pretrained import pretrained
from pickline_train.networks.trainable import FromImageNet, Trainable
from pickline_train.precision import in_bf16

FINE_LAYER, COARSE_LAYER = 2, 15
"""FE-YOLO's features at a quarter of the picture's size, and at an eighth after the top-down neck."""
FOCUS = 1.5


class SegmenterNetwork(Trainable):
    def logits(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, given: Tensor | dict[str, Any]) -> Any:
        """Logits for pictures, or the loss for a batch: class-weighted if it has weights, else focal."""
        if isinstance(given, Tensor):
            return in_bf16(self.logits, given, self.bf16)
        classes = given["classes"].long()
        logits = functional.interpolate(
            in_bf16(self.logits, given["img"], self.bf16), classes.shape[1:], mode="bilinear"
        )
        errors = functional.cross_entropy(logits.float(), classes, reduction="none")
        weights = given["weights"][classes] if "weights" in given else (1 - (-errors.detach()).exp()) ** FOCUS
        loss = (weights * errors).sum() / weights.sum().clamp(min=1)
        return loss * len(classes), {"mask_loss": errors.mean().detach()}


class LightSegmenter(SegmenterNetwork):
    """The first two thirds of FE-YOLO, so that it can start from a detector, and a small decoder."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        super().__init__(architecture)
        self.model = DetectorNetwork(architecture, materials).model[: COARSE_LAYER + 1]
        self.add_decoder(materials)

    def add_decoder(self, materials: int) -> None:
        """A new one, to fit the widths that the features have now."""
        with torch.no_grad():
            fine, coarse = (features.shape[1] for features in self.eval()._features(torch.zeros(1, 3, 64, 64)))
        channels = 16 * max(1, round(2 * self.architecture.width))
        self.narrow, self.blend = Conv(coarse, channels, 3), Conv(fine + channels, channels, 3)
        self.classify = nn.Conv2d(channels, materials + 1, 1)
        set_activation(self.train(), self.architecture.activation)

    @property
    def classifiers(self) -> list[nn.Conv2d]:
        return [self.classify]

    def logits(self, images: Tensor) -> Tensor:
        fine, coarse = self._features(images)
        coarse = functional.interpolate(self.narrow(coarse), scale_factor=2.0)
        out: Tensor = self.classify(self.blend(torch.cat([fine, coarse], 1)))
        return out

    def _features(self, x: Tensor) -> tuple[Tensor, Tensor]:
        outputs: list[Tensor] = []
        for layer in self.model:
            x = layer(x if layer.f == -1 else [outputs[index] for index in layer.f])
            outputs.append(x)
        return outputs[FINE_LAYER], x


class YoloSemantic(SegmenterNetwork):
    def __init__(self, architecture: Architecture, materials: int) -> None:
        super().__init__(architecture)
        self.stock = SemanticSegmentationModel(
            yaml_model_load("yolo26n-sem.yaml") | {"nc": materials + 1}, verbose=False
        )
        self.stock.model[-1].aux_head = None

    @property
    def classifiers(self) -> list[nn.Conv2d]:
        return [self.stock.model[-1].classifier[-1]]

    def logits(self, images: Tensor) -> Tensor:
        out: Tensor = self.stock.predict(images)
        return out


class LrAspp(SegmenterNetwork, FromImageNet):
    def __init__(self, architecture: Architecture, materials: int) -> None:
        from torchvision.models.segmentation import lraspp_mobilenet_v3_large

        super().__init__(architecture)
        self.stock = lraspp_mobilenet_v3_large(num_classes=materials + 1, weights_backbone=None)
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 0.03

    @property
    def classifiers(self) -> list[nn.Conv2d]:
        return [self.stock.classifier.low_classifier, self.stock.classifier.high_classifier]

    def start_from_imagenet(self) -> None:
        """timm's MobileNetV3 has the same layers in the same order, and downloads from Hugging Face."""
        trained = pretrained("mobilenetv3_large_100.ra_in1k").state_dict().values()
        own = self.stock.backbone.state_dict()
        self.stock.backbone.load_state_dict(dict(zip(own, trained, strict=False)))

    def logits(self, images: Tensor) -> Tensor:
        out: Tensor = self.stock.classifier(self.stock.backbone(self.normalised(images)))
        return out


SEGMENTERS = {"yolov8n": LightSegmenter, "yolo26n": YoloSemantic, "lr-aspp": LrAspp}
