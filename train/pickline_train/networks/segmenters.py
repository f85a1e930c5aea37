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
from pickline_train.networks.trainable import Batch, FromImageNet, Losses, Tensors, Trainable
from pickline_train.networks.unfold import resize_to
from pickline_train.precision import in_bf16

FINE_LAYER = 2
"""FE-YOLO's features at a quarter of the picture's size."""
COARSE_LAYER = 15
"""Those at an eighth, after the top-down neck."""
FOCAL_GAMMA = 1.5


class SegmenterNetwork(Trainable):
    """A network that gives logits for the background and for each material, at a fraction of the picture's size."""

    background_outputs = 1

    def logits(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def output(self, images: Tensor) -> Any:
        return in_bf16(self.logits, images, self.bf16)

    def losses(self, batch: Batch) -> Losses:
        return mask_losses(self.output(batch["img"]), batch)


def mask_losses(logits: Tensor, batch: Batch) -> Losses:
    """Class-weighted cross-entropy if the batch has `weights`, or else the focal loss."""
    classes = batch["classes"].long()
    logits = functional.interpolate(logits, classes.shape[1:], mode="bilinear")
    errors = functional.cross_entropy(logits, classes, reduction="none")
    if "weights" in batch:  # noqa: SIM108
        weights = batch["weights"][classes]
    else:
        weights = (1 - (-errors.detach()).exp()) ** FOCAL_GAMMA
    loss = (weights * errors).sum() / weights.sum().clamp(min=1)
    return loss * len(classes), {"mask_loss": errors.mean().detach()}


class LightSegmenter(SegmenterNetwork):
    """The first two thirds of FE-YOLO, so that it can start from a detector, and a small decoder."""

    can_grow_from_detector = True

    def __init__(self, architecture: Architecture, materials: int) -> None:
        super().__init__(architecture)
        self.model = DetectorNetwork(architecture, materials).model[: COARSE_LAYER + 1]
        self._add_decoder(materials)

    @property
    def classifiers(self) -> list[Any]:
        return [self.classify]

    def grow_from_detector(self, tensors: Tensors, materials: int) -> None:
        shared = {name: each for name, each in tensors.items() if int(name.split(".")[1]) <= COARSE_LAYER}
        resize_to(self, shared)
        self.load_state_dict(shared, strict=False)
        self._add_decoder(materials)

    def logits(self, images: Tensor) -> Tensor:
        fine, coarse = self._features(images)
        coarse = functional.interpolate(self.narrow(coarse), scale_factor=2.0)
        out: Tensor = self.classify(self.blend(torch.cat([fine, coarse], 1)))
        return out

    def _add_decoder(self, materials: int) -> None:
        """A new one, to fit the widths that the features have now."""
        with torch.no_grad():
            fine, coarse = self.eval()._features(torch.zeros(1, 3, 64, 64))
        channels = 16 * max(1, round(2 * self.architecture.width))
        self.narrow = Conv(coarse.shape[1], channels, 3)
        self.blend = Conv(fine.shape[1] + channels, channels, 3)
        self.classify = nn.Conv2d(channels, materials + 1, 1)
        set_activation(self.train(), self.architecture.activation)

    def _features(self, x: Tensor) -> tuple[Tensor, Tensor]:
        outputs: list[Tensor] = []
        for layer in self.model:
            x = layer(x if layer.f == -1 else [outputs[index] for index in layer.f])
            outputs.append(x)
        return outputs[FINE_LAYER], x


class YoloSemantic(SegmenterNetwork):
    """Ultralytics' YOLO26n for semantic segmentation, without its auxiliary head."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        super().__init__(architecture)
        layout = yaml_model_load("yolo26n-sem.yaml") | {"nc": materials + 1}
        self.stock = SemanticSegmentationModel(layout, verbose=False)
        self.stock.model[-1].aux_head = None

    @property
    def classifiers(self) -> list[Any]:
        return [self.stock.model[-1].classifier[-1]]

    def logits(self, images: Tensor) -> Tensor:
        out: Tensor = self.stock.predict(images)
        return out


class LrAspp(SegmenterNetwork, FromImageNet):
    """torchvision's LR-ASPP, on MobileNetV3."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        from torchvision.models.segmentation import lraspp_mobilenet_v3_large

        super().__init__(architecture)
        self.stock = lraspp_mobilenet_v3_large(num_classes=materials + 1, weights_backbone=None)
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 0.03

    @property
    def classifiers(self) -> list[Any]:
        return [self.stock.classifier.low_classifier, self.stock.classifier.high_classifier]

    @classmethod
    def learning_rate(cls, architecture: Architecture, fine_tuning: bool) -> float:
        return 0.003

    def start_from_imagenet(self) -> None:
        """timm's MobileNetV3 has the same layers in the same order, and downloads from Hugging Face."""
        trained = pretrained("mobilenetv3_large_100.ra_in1k").state_dict().values()
        own = self.stock.backbone.state_dict()
        self.stock.backbone.load_state_dict(dict(zip(own, trained, strict=False)))

    def logits(self, images: Tensor) -> Tensor:
        out: Tensor = self.stock.classifier(self.stock.backbone(self.normalised(images)))
        return out
