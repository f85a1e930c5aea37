"""Float weights, in a safetensors file that holds no code."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from pickline.arrays import Floats, Image
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.geometry import pad
from pickline.models import SHIPPED, shipped_names
from pickline.vision.card import METADATA_KEY, Card
from pickline.vision.instances import Instance
from pickline.vision.predictor import Predictor
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.build import build, fused
from pickline_train.networks.instances import InstanceNetwork
from pickline_train.networks.trainable import BaseNetwork
from pickline_train.networks.unfold import resize_to
from pickline_train.precision import device_of

WEIGHTS_FILE = "weights.safetensors"
ARCHITECTURE_KEY = "architecture"


def size_of(network: BaseNetwork) -> tuple[int, float]:
    """Parameters, and GFLOPs for a 640x640 picture or a classifier's own input, when fused."""
    network = fused(network).cpu()
    network.bf16 = False
    parameters = sum(each.numel() for each in network.parameters())
    return parameters, round(network.count_flops() / 1e9, 3)


def weights_file(source: str | Path) -> Path:
    """Takes a shipped model's name, a training run's folder, or the file itself."""
    path = Path(source)
    if str(source) not in shipped_names():
        return path / WEIGHTS_FILE if path.is_dir() else path
    if (path / WEIGHTS_FILE).exists():
        raise PicklineError(f"{source} is both a shipped model and a run's folder here. Give a whole path.")
    return SHIPPED / f"{source}.safetensors"


def read_header(source: str | Path) -> tuple[Architecture, Card]:
    """What a weights file says about itself. That takes no time, unlike building its network."""
    path = weights_file(source)
    if path.suffix.lower() == ".pt":
        raise PicklineError(
            f"{path} is a PyTorch checkpoint, which pickline does not load.\n"
            f"To run an Ultralytics model, export it: yolo export model={path} format=onnx\n"
            "To go on from a run of pickline's, give that run's folder."
        )
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        architecture = Architecture.model_validate_json(metadata[ARCHITECTURE_KEY])
        return architecture, Card.model_validate_json(metadata[METADATA_KEY])
    except (OSError, SafetensorError, KeyError, ValidationError) as error:
        raise PicklineError(
            f"{path}: cannot load the weights ({error}).\n"
            f"Give a training run's folder, its {WEIGHTS_FILE}, or a shipped model with weights: "
            f"{', '.join(sorted(file.stem for file in SHIPPED.glob('*.safetensors')))}."
        ) from error


@dataclass
class Weights(Predictor):
    """A torch network with its card. It finds pieces in photos with the same steps as a model on the device."""

    network: BaseNetwork
    card: Card

    @classmethod
    def load(cls, source: str | Path) -> "Weights":
        architecture, card = read_header(source)
        tensors = load_file(weights_file(source))
        network = build(architecture, len(card.materials))
        resize_to(network, tensors)
        network.load_state_dict(tensors)
        return cls(network.eval(), card)

    def save(self, path: Path) -> None:
        metadata = {
            METADATA_KEY: self.card.model_dump_json(),
            ARCHITECTURE_KEY: self.network.architecture.model_dump_json(),
        }
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self.network.state_dict().items()}
        write_whole(path, save(tensors, metadata))

    def sized(self) -> "Weights":
        """With the network's name, parameters and GFLOPs in its card."""
        parameters, gflops = size_of(self.network)
        sizes = {"network": str(self.network.architecture), "parameters": parameters, "gflops": gflops}
        return Weights(self.network, self.card.model_copy(update=sizes))

    @torch.no_grad()
    def run(self, image: Image) -> Floats:
        output = self.network(self._tensor(image))
        if isinstance(output, tuple):  # Ultralytics' head gives its raw outputs too
            output = output[0]
        return np.ascontiguousarray(output[0].cpu().numpy())

    @torch.no_grad()
    def instances_in(self, image: Image, min_score: float) -> list[Instance]:
        network = cast(InstanceNetwork, self.network)
        return network.instances_in(self._tensor(image), (image.shape[1], image.shape[0]), min_score)

    def _tensor(self, image: Image) -> torch.Tensor:
        padded = pad(image, self.card.input_for((image.shape[1], image.shape[0])))
        rgb = torch.from_numpy(cv2.cvtColor(padded, cv2.COLOR_BGR2RGB)[np.newaxis])
        return rgb.to(device_of(self.network)).permute(0, 3, 1, 2) / 255
