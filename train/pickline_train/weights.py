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
from pickline.vision.card import METADATA_KEY, Card
from pickline.vision.geometry import pad, padded
from pickline.vision.model import SHIPPED, shipped_names
from pickline.vision.predictor import Predictor
from pickline_train.architecture import Architecture
from pickline_train.detectors import DetectorNetwork
from pickline_train.segmenters import SEGMENTERS, SegmenterNetwork
from pickline_train.unfold import resize_to, unfold
from pickline_train.zoo import ZooSegmenter

WEIGHTS_FILE = "weights.safetensors"

Network = DetectorNetwork | SegmenterNetwork


def build(architecture: Architecture, materials: int) -> Network:
    kind: Any = SEGMENTERS.get(architecture.base, ZooSegmenter) if architecture.task == "segment" else DetectorNetwork
    network: Network = kind(architecture, materials)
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
    """Parameters, and GFLOPs for a 640x640 picture, when fused."""
    network = fused(network).cpu()
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network(torch.zeros(1, 3, 320, 320))
    return sum(parameter.numel() for parameter in network.parameters()), round(counter.get_total_flops() * 4e-9, 3)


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
                f"Give a training run's folder, its {WEIGHTS_FILE}, or a shipped model: {', '.join(shipped_names())}."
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
        rgb = cv2.cvtColor(pad(image, padded((image.shape[1], image.shape[0]))), cv2.COLOR_BGR2RGB)
        device = next(self.network.parameters()).device
        output = self.network(torch.from_numpy(rgb[np.newaxis]).to(device).permute(0, 3, 1, 2) / 255)
        return np.ascontiguousarray((output[0] if isinstance(output, tuple) else output)[0].cpu().numpy())
