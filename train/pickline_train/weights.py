"""Trained float weights, in a safetensors file that holds no code."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from pickline.arrays import Image
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.vision.card import METADATA_KEY, Card
from pickline.vision.detections import Detections, from_anchors
from pickline.vision.geometry import pad, padded, resize
from pickline_train.network import FEYOLO, Architecture


@dataclass(frozen=True, slots=True)
class Weights:
    network: FEYOLO
    card: Card

    @classmethod
    def load(cls, path: Path) -> "Weights":
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                card = Card.model_validate_json(metadata[METADATA_KEY])
                network = FEYOLO(Architecture.model_validate_json(metadata["architecture"]), len(card.materials))
                network.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        except (OSError, SafetensorError, KeyError, ValidationError) as error:
            raise PicklineError(
                f"{path}: cannot load the weights ({error}).\n"
                "Give the weights.safetensors that `pickline train detector` wrote."
            ) from error
        return cls(network.eval(), card)

    def save(self, path: Path) -> None:
        metadata = {
            METADATA_KEY: self.card.model_dump_json(),
            "architecture": self.network.architecture.model_dump_json(),
        }
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self.network.state_dict().items()}
        write_whole(path, save(tensors, metadata))

    @torch.no_grad()
    def detect_photo(self, image: Image, min_score: float) -> Detections:
        """As `Detector.detect_photo`, with torch in place of a runtime."""
        full = image.shape[1], image.shape[0]
        size = self.card.size_for_photo(full)
        rgb = cv2.cvtColor(pad(resize(image, size), padded(size)), cv2.COLOR_BGR2RGB)
        device = next(self.network.parameters()).device
        output, _ = self.network(torch.from_numpy(rgb[np.newaxis]).to(device).permute(0, 3, 1, 2) / 255)
        return from_anchors(output[0].cpu().numpy(), min_score).rescaled(size, full)
