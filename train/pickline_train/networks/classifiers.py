"""A classifier of whole pictures or single pieces."""

import statistics
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pickline.errors import PicklineError
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.pretrained import pretrained
from pickline_train.networks.trainable import Batch, FromImageNet, Losses, summed
from pickline_train.precision import in_bf16


class Classifier(FromImageNet):
    """Any backbone from timm, and one linear layer."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        super().__init__(architecture)
        self._name = str(architecture.backbone)
        try:
            self._add_backbone(architecture.side)
            with torch.no_grad():
                features = self.backbone.eval()(torch.zeros(1, 3, architecture.side, architecture.side))
        except (RuntimeError, AssertionError, TypeError) as error:
            raise PicklineError(
                f"timm cannot build {self._name} for {architecture.side} pixels: {error}.\n"
                "Give rwnet-18, -34, -50, -101 or -152, or a name from timm.list_models(pretrained=True)."
            ) from error
        self.classify = nn.Linear(features.shape[1], materials)
        self.train()

    @property
    def classifiers(self) -> list[Any]:
        return [self.classify]

    @classmethod
    def learning_rate(cls, architecture: Architecture, fine_tuning: bool) -> float:
        return 0.0005

    def start_from_imagenet(self) -> None:
        self.backbone.load_state_dict(pretrained(self._name, **self._options).state_dict())

    def output(self, images: Tensor) -> Tensor:
        """Each material's probability, and then the features."""
        features = self._features(images)
        return torch.cat([self.classify(features).softmax(1), features], 1)

    def losses(self, batch: Batch) -> Losses:
        logits = self.classify(self._features(batch["img"]))
        return summed({"class_loss": functional.cross_entropy(logits, batch["cls"])})

    def _features(self, images: Tensor) -> Tensor:
        features: Tensor = in_bf16(self.backbone, self.normalised(images), self.bf16)
        return features

    def _add_backbone(self, side: int) -> None:
        import timm

        # A name with a source, such as hf-hub:, would be fetched, and a weights file may hold any name.
        settings = timm.get_pretrained_cfg(self._name) if timm.is_model(self._name) else None
        if settings is None:
            raise RuntimeError("There is no such name")
        self._options = {"num_classes": 0}
        if settings.fixed_input_size:
            self._options["img_size"] = side
        self.backbone = timm.create_model(self._name, **self._options)
        self.mean = statistics.mean(settings.mean)
        self.deviation = statistics.mean(settings.std)
