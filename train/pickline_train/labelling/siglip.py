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

PROMPTS = ("this is a photo of {}.", "a broken piece of {}.", "{} waste on a conveyor belt.")
TOKENS = 64
"""SigLIP was trained on lower-case text that was padded to this length."""
PIECES_AT_ONCE = 8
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
        names = []
        for start in range(0, len(pieces), PIECES_AT_ONCE):
            close_ups = [alone(image, piece, self._size) for piece in pieces[start : start + PIECES_AT_ONCE]]
            names += [(self.materials[row.argmax()], float(row.max())) for row in self._probabilities(close_ups)]
        return names

    @torch.no_grad()
    def _embedded(self, description: str) -> torch.Tensor:
        prompts = [prompt.format(description.replace("_", " ")).lower() for prompt in PROMPTS]
        tokens = self._tokenizer(prompts, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt")
        embeddings = self.network.get_text_features(tokens.input_ids.to(self.network.device)).pooler_output
        return normalize(normalize(embeddings).mean(dim=0), dim=0)

    @torch.no_grad()
    def _probabilities(self, close_ups: Sequence[Image]) -> Floats:
        pixels = cv2.dnn.blobFromImages(close_ups, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)
        embeddings = self.network.get_image_features(torch.from_numpy(pixels).to(self.network.device)).pooler_output
        nearest = torch.stack([(normalize(embeddings) @ texts.T).amax(dim=1) for texts in self._texts], dim=1)
        return np.asarray((nearest * self.network.logit_scale.exp()).softmax(dim=1).cpu())


def alone(image: Image, piece: Label, size: Size) -> Image:
    """A close-up on grey, so that neither the belt nor a neighbour is named in the piece's place."""
    matrix = close_up(piece.box, size)
    cut = warp(image, matrix, size)
    if not piece.polygons:
        return cut
    inside = fill(size, [project(matrix, polygon) for polygon in piece.polygons])[..., None] / 255
    return np.asarray(cut * inside + GREY * (1 - inside), np.uint8)
