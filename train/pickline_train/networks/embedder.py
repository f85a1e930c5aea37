"""The network that turns a piece's close-up into an embedding, and compares that with its examples."""

import math
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pickline_train.networks.architecture import Architecture
from pickline_train.networks.pretrained import pretrained
from pickline_train.networks.trainable import FromImageNet

MATERIAL_SIZE = 32
APPEARANCE_SIZE = 128
EMBEDDING_SIZE = MATERIAL_SIZE + APPEARANCE_SIZE
MATERIAL_SHARE = 0.5
"""Of the similarity of two embeddings. The rest is that of their appearance."""
TEXTURE_STAGES = (2, 3)
"""The texture is read in the first block of these stages, before that block narrows its channels."""
TEXTURE_SIGMA = 0.2
"""Of the Gaussian with which the texture is pooled, in sides of the close-up. The corners show only belt."""


class Embedder(FromImageNet):
    """A timm backbone with two heads, whose outputs are joined to the embedding.

    One head is trained to tell materials apart. The other follows a teacher that has no list of materials, so that
    pieces which no label foresaw lie apart too. The embedding leaves out much that tells a plant's own materials apart,
    such as gloss, grain and print. So two of the middle layers are given as well, as the texture.
    """

    examples: Tensor
    texture_mean: Tensor
    texture_scale: Tensor
    head_weight: Tensor
    head_bias: Tensor

    def __init__(self, architecture: Architecture, materials: int) -> None:
        import timm

        super().__init__(architecture)
        self.backbone = timm.create_model(str(architecture.backbone), num_classes=0)
        self.material = nn.Linear(self.backbone.head_hidden_size, MATERIAL_SIZE)
        self.appearance = nn.Linear(self.backbone.head_hidden_size, APPEARANCE_SIZE)
        self._texture_sizes = [layer.conv.in_channels for layer in self._texture_readers()]
        self.texture_size = sum(self._texture_sizes)
        # These are fitted after the training.
        self.register_buffer("examples", torch.zeros(0, EMBEDDING_SIZE))
        self.register_buffer("texture_mean", torch.zeros(self.texture_size))
        self.register_buffer("texture_scale", torch.ones(self.texture_size))
        self.register_buffer("head_weight", torch.zeros(0, EMBEDDING_SIZE + self.texture_size))
        self.register_buffer("head_bias", torch.zeros(0))
        self.register_load_state_dict_pre_hook(_resize_fitted)  # type: ignore[no-untyped-call]

    def start_from_imagenet(self) -> None:
        self.backbone.load_state_dict(pretrained(str(self.architecture.backbone), num_classes=0).state_dict())

    def heads(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The material's part of each embedding and the appearance's, both of length 1."""
        features = self.backbone(self.normalised(images))
        return functional.normalize(self.material(features)), functional.normalize(self.appearance(features))

    def embed(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The embeddings, and the textures before they are standardised."""
        maps: list[Tensor] = []
        with ExitStack() as hooks:
            for layer in self._texture_readers():
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, inputs: maps.append(inputs[0])))
            material, appearance = self.heads(images)
        embeddings = torch.cat([material * math.sqrt(MATERIAL_SHARE), appearance * math.sqrt(1 - MATERIAL_SHARE)], 1)
        return embeddings, torch.cat([_pooled_at_centre(each) for each in maps], 1)

    def standardised(self, textures: Tensor) -> Tensor:
        """Of length 1, to which each layer gives the same."""
        layers = ((textures - self.texture_mean) * self.texture_scale).split(self._texture_sizes, 1)  # type: ignore[no-untyped-call]
        return torch.cat([functional.normalize(layer) for layer in layers], 1) / math.sqrt(len(layers))

    def output(self, images: Tensor) -> Tensor:
        """The similarity to each example, the head's logits, the embedding and the texture."""
        embeddings, textures = self.embed(images)
        features = torch.cat([embeddings, self.standardised(textures)], 1)
        logits = functional.linear(features, self.head_weight, self.head_bias)
        return torch.cat([functional.linear(embeddings, self.examples), logits, features], 1)

    def _texture_readers(self) -> list[Any]:
        return [self.backbone.blocks[stage][0].pw_proj for stage in TEXTURE_STAGES]


def _pooled_at_centre(maps: Tensor) -> Tensor:
    side = int(maps.shape[-1])
    places = (torch.arange(side, device=maps.device) + 0.5) / side - 0.5
    weights = torch.exp(-(places[:, None] ** 2 + places**2) / (2 * TEXTURE_SIGMA**2))
    return maps.flatten(2) @ (weights / weights.sum()).flatten()


def _resize_fitted(network: Embedder, tensors: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in ("examples", "head_weight", "head_bias"):
        setattr(network, name, network.examples.new_zeros(tensors[prefix + name].shape))
