"""Float weights, in a safetensors file that holds no code."""

import copy
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn
from torch.utils.flop_counter import FlopCounterMode
from ultralytics.nn.modules import Conv, Detect
from ultralytics.utils.torch_utils import fuse_conv_and_bn

from pickline.arrays import Floats, Image
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.geometry import pad
from pickline.models import SHIPPED, shipped_names
from pickline.vision.card import METADATA_KEY, Card
from pickline.vision.instances import Instance
from pickline.vision.predictor import Predictor
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.classifiers import Classifier
from pickline_train.networks.detectors import DetectorNetwork
from pickline_train.networks.embedder import Embedder
from pickline_train.networks.instances import MaskedDetector, MaskRcnn
from pickline_train.networks.segmenters import SEGMENTERS
from pickline_train.networks.trainable import Trainable
from pickline_train.networks.unfold import resize_to, unfold
from pickline_train.networks.zoo import ZooSegmenter

WEIGHTS_FILE = "weights.safetensors"

Network = DetectorNetwork | Trainable


def build(architecture: Architecture, materials: int) -> Network:
    kinds: dict[str, Any] = {
        "detect": DetectorNetwork,
        "segment": SEGMENTERS.get(architecture.base, ZooSegmenter),
        "instances": MaskRcnn if architecture.base == "mask-rcnn" else MaskedDetector,
        "classify": Classifier,
        "embed": Embedder,
    }
    network: Network = kinds[architecture.task](architecture, materials)
    if architecture.pruned:
        unfold(network, math.inf)
    return network


def fused(network: Network) -> Network:
    """A copy for inference, with each batch norm folded into its convolution."""
    network = copy.deepcopy(network).eval()
    for module in list(network.modules()):
        if isinstance(module, Conv):
            module.conv, module.bn = fuse_conv_and_bn(module.conv, module.bn), nn.Identity()
        elif isinstance(module, Detect):
            module.fuse()
    return network


def size_of(network: Network) -> tuple[int, float]:
    """Parameters, and GFLOPs for a 640x640 picture or a classifier's own input, when fused."""
    network, kind = fused(network).cpu(), network.architecture
    side, times = {"timm": (kind.side, 1), "mask-rcnn": (640, 1)}.get(kind.base, (320, 4))
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        (network.stock if isinstance(network, MaskRcnn) else network)(torch.zeros(1, 3, side, side))
    return sum(each.numel() for each in network.parameters()), round(counter.get_total_flops() * times / 1e9, 3)


def weights_file(source: str | Path) -> Path:
    """Takes a shipped model's name, a training run's folder, or the file itself."""
    if str(source) in shipped_names() and Path(source, WEIGHTS_FILE).exists():
        raise PicklineError(f"{source} is both a shipped model and a run's folder here. Give a whole path.")
    path = SHIPPED / f"{source}.safetensors" if str(source) in shipped_names() else Path(source)
    return path / WEIGHTS_FILE if path.is_dir() else path


@dataclass
class Weights(Predictor):
    network: Network
    card: Card

    @classmethod
    def load(cls, source: str | Path) -> "Weights":
        path = weights_file(source)
        try:
            with safe_open(path, "pt") as file:
                metadata, tensors = file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            card = Card.model_validate_json(metadata[METADATA_KEY])
            network = build(Architecture.model_validate_json(metadata["architecture"]), len(card.materials))
        except (OSError, SafetensorError, KeyError, ValidationError) as error:
            raise PicklineError(
                f"{path}: cannot load the weights ({error}).\n"
                f"Give a training run's folder, its {WEIGHTS_FILE}, or a shipped model with weights: "
                f"{', '.join(sorted(file.stem for file in SHIPPED.glob('*.safetensors')))}."
            ) from error
        resize_to(network, tensors)
        network.load_state_dict(tensors)
        return cls(network.eval(), card)

    def save(self, path: Path) -> None:
        metadata = {
            METADATA_KEY: self.card.model_dump_json(),
            "architecture": self.network.architecture.model_dump_json(),
        }
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self.network.state_dict().items()}
        write_whole(path, save(tensors, metadata))

    @torch.no_grad()
    def run(self, image: Image) -> Floats:
        output = self.network(self._tensor(image))
        return np.ascontiguousarray((output[0] if isinstance(output, tuple) else output)[0].cpu().numpy())

    @torch.no_grad()
    def instances_in(self, image: Image, min_score: float) -> list[Instance]:
        if isinstance(self.network, MaskRcnn):
            return self.network.instances_in(self._tensor(image)[..., : image.shape[0], : image.shape[1]], min_score)
        return super().instances_in(image, min_score)

    def _tensor(self, image: Image) -> torch.Tensor:
        rgb = cv2.cvtColor(pad(image, self.card.input_for((image.shape[1], image.shape[0]))), cv2.COLOR_BGR2RGB)
        return torch.from_numpy(rgb[np.newaxis]).to(next(self.network.parameters()).device).permute(0, 3, 1, 2) / 255
