"""Names pieces from words with SigLIP 2."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import torch
from torch.nn.functional import normalize

from pickline.arrays import Floats, Image, Size
from pickline.datasets.labels import Label
from pickline.datasets.masks import fill
from pickline.geometry import close_up, project, warp
from pickline_train.labelling.hub import SIGLIP, loading, weights_of

PROMPTS = ("this is a photo of {}.", "a broken piece of {}.", "a close-up photo of a piece of {}.")
TOKENS = 64
"""SigLIP was trained on lower-case text that was padded to this length."""
GREY = 128


class SiglipNamer:
    """A namer that gives each piece the material whose description is nearest to its close-up."""

    def __init__(self, descriptions: Mapping[str, Sequence[str]], name: str = SIGLIP) -> None:
        self.name = name
        self.materials = tuple(descriptions)
        with loading(name) as transformers:
            self.network = weights_of(transformers.SiglipModel, name)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        side = self.network.config.vision_config.image_size
        self._size: Size = (side, side)
        self._texts = [torch.stack([self._embedded(text) for text in texts]) for texts in descriptions.values()]

    def names(self, image: Image, pieces: Sequence[Label]) -> list[tuple[str, float]]:
        """Each piece's material, and its probability among the materials."""
        by_piece = (self._probabilities(views_of(image, piece, self._size)) for piece in pieces)
        return [(self.materials[each.argmax()], float(each.max())) for each in by_piece]

    @torch.no_grad()
    def _embedded(self, description: str) -> torch.Tensor:
        prompts = [prompt.format(description.replace("_", " ")).lower() for prompt in PROMPTS]
        tokens = self._tokenizer(prompts, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt")
        embeddings = self.network.get_text_features(tokens.input_ids.to(self.network.device)).pooler_output
        return _mean_direction(embeddings)

    @torch.no_grad()
    def _probabilities(self, views: Sequence[Image]) -> Floats:
        pixels = cv2.dnn.blobFromImages(views, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)
        embeddings = self.network.get_image_features(torch.from_numpy(pixels).to(self.network.device)).pooler_output
        nearest = torch.stack([(texts @ _mean_direction(embeddings)).max() for texts in self._texts])
        return np.asarray((nearest * self.network.logit_scale.exp()).softmax(dim=0).cpu())


def _mean_direction(embeddings: torch.Tensor) -> torch.Tensor:
    return normalize(normalize(embeddings).mean(dim=0), dim=0)


def views_of(image: Image, piece: Label, size: Size) -> list[Image]:
    """A close-up as it is, whose shadows show how thick the piece is, and one on grey, which hides its neighbours."""
    matrix = close_up(piece.box, size)
    whole = warp(image, matrix, size)
    inside = fill(size, [project(matrix, polygon) for polygon in piece.polygons])[..., None] / 255
    return [whole, np.asarray(whole * inside + GREY * (1 - inside), np.uint8)]
