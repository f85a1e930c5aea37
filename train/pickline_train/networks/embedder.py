"""The network that turns a piece's close-up into an embedding, and compares that with its examples."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pickline_train.networks.architecture import Architecture
from pickline_train.networks.pretrained import pretrained
from pickline_train.networks.trainable import FromImageNet

MATERIAL_SIZE, APPEARANCE_SIZE = 32, 128
MATERIAL_SHARE = 0.5
"""Of the similarity of two embeddings. The rest is that of their appearance."""


class Embedder(FromImageNet):
    """A timm backbone with two heads, whose outputs are joined.

    One head is trained to tell materials apart. The other follows a teacher that has no list of materials, so that
    pieces which no label foresaw lie apart too.
    """

    examples: Tensor

    def __init__(self, architecture: Architecture, materials: int) -> None:
        import timm

        super().__init__(architecture)
        self.backbone = timm.create_model(str(architecture.backbone), num_classes=0)
        features = self.backbone.head_hidden_size
        self.material, self.appearance = nn.Linear(features, MATERIAL_SIZE), nn.Linear(features, APPEARANCE_SIZE)
        self.register_buffer("examples", torch.zeros(0, MATERIAL_SIZE + APPEARANCE_SIZE))
        self.register_load_state_dict_pre_hook(_make_room_for_examples)  # type: ignore[no-untyped-call]

    def start_from_imagenet(self) -> None:
        self.backbone.load_state_dict(pretrained(str(self.architecture.backbone), num_classes=0).state_dict())

    def heads(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The material's part of each embedding and the appearance's, both of length 1."""
        features = self.backbone(self.normalised(images))
        return functional.normalize(self.material(features)), functional.normalize(self.appearance(features))

    def embed(self, images: Tensor) -> Tensor:
        material, appearance = self.heads(images)
        return torch.cat([material * math.sqrt(MATERIAL_SHARE), appearance * math.sqrt(1 - MATERIAL_SHARE)], 1)

    def forward(self, images: Tensor) -> Tensor:
        """The similarity to each example, and then the embedding."""
        embeddings = self.embed(images)
        return torch.cat([functional.linear(embeddings, self.examples), embeddings], 1)


def _make_room_for_examples(network: Embedder, tensors: dict[str, Tensor], prefix: str, *_: Any) -> None:
    network.examples = network.examples.new_zeros(tensors[f"{prefix}examples"].shape)
