"""A classifier of whole pictures or single pieces: any timm backbone, and one linear layer."""

import statistics
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pickline.errors import PicklineError
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.pretrained import pretrained
from pickline_train.networks.trainable import FromImageNet
from pickline_train.precision import in_bf16


class Classifier(FromImageNet):
    def __init__(self, architecture: Architecture, materials: int) -> None:
        import timm

        super().__init__(architecture)
        self._name = str(architecture.backbone)
        try:
            # A name with a source, such as hf-hub:, would be fetched, and a weights file may hold any name.
            if not (settings := timm.is_model(self._name) and timm.get_pretrained_cfg(self._name)):
                raise RuntimeError("There is no such name")
            self._options = {"num_classes": 0} | ({"img_size": architecture.side} if settings.fixed_input_size else {})
            self.backbone = timm.create_model(self._name, **self._options)
            with torch.no_grad():
                features = self.backbone.eval()(torch.zeros(1, 3, architecture.side, architecture.side)).shape[1]
        except (RuntimeError, AssertionError, TypeError) as error:
            raise PicklineError(
                f"timm cannot build {self._name} for {architecture.side} pixels: {error}.\n"
                "Give rwnet-18, -34, -50, -101 or -152, or a name from timm.list_models(pretrained=True)."
            ) from error
        self.mean, self.deviation = statistics.mean(settings.mean), statistics.mean(settings.std)
        self.classify = nn.Linear(features, materials)
        self.train()

    @property
    def classifiers(self) -> list[Any]:
        return [self.classify]

    def start_from_imagenet(self) -> None:
        self.backbone.load_state_dict(pretrained(self._name, **self._options).state_dict())

    def forward(self, given: Tensor | dict[str, Any]) -> Any:
        """For pictures, each material's chance and then the features."""
        images = given if isinstance(given, Tensor) else given["img"]
        features = in_bf16(self.backbone, self.normalised(images), self.bf16)
        logits = self.classify(features)
        if isinstance(given, Tensor):
            return torch.cat([logits.softmax(1), features], 1)
        loss = functional.cross_entropy(logits, given["cls"])
        return loss, {"class_loss": loss.detach()}
