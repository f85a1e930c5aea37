"""From an architecture to its network."""

import copy
import math
from typing import Any

from torch import nn
from ultralytics.nn.modules import Conv, Detect
from ultralytics.utils.torch_utils import fuse_conv_and_bn

from pickline_train.networks.architecture import LIGHT_BACKBONES, RESNET_SEGMENTERS, Architecture
from pickline_train.networks.backbones import LightBackboneDetector
from pickline_train.networks.classifiers import Classifier
from pickline_train.networks.detectors import DetectorNetwork
from pickline_train.networks.embedder import Embedder
from pickline_train.networks.instances import MaskedDetector, MaskRcnn
from pickline_train.networks.pointrend import PointRend
from pickline_train.networks.segmenters import LightSegmenter, LrAspp, YoloSemantic
from pickline_train.networks.trainable import BaseNetwork
from pickline_train.networks.unfold import unfold
from pickline_train.networks.zoo import Dinov2Segmenter, OcrSegmenter, ResnetSegmenter, TransformerSegmenter

_CLASSES: dict[str, dict[str, Any]] = {
    "detect": {
        **dict.fromkeys(("yolov8n", "yolo11n", "yolo26n"), DetectorNetwork),
        **dict.fromkeys(LIGHT_BACKBONES, LightBackboneDetector),
    },
    "segment": {
        **dict.fromkeys(RESNET_SEGMENTERS, ResnetSegmenter),
        "ocrnet": OcrSegmenter,
        "vit": TransformerSegmenter,
        "beit": TransformerSegmenter,
        "dinov2": Dinov2Segmenter,
        "yolov8n": LightSegmenter,
        "yolo26n": YoloSemantic,
        "lr-aspp": LrAspp,
    },
    "instances": {"yolov8n": MaskedDetector, "mask-rcnn": MaskRcnn, "pointrend": PointRend},
    "classify": {"timm": Classifier},
    "embed": {"timm": Embedder},
}


def class_of(architecture: Architecture) -> Any:
    """A subclass of `BaseNetwork`, which is made from the architecture and the number of materials.

    None if its base has no network for its task.
    """
    return _CLASSES[architecture.task].get(architecture.base)


def build(architecture: Architecture, materials: int) -> BaseNetwork:
    """With random weights."""
    network: BaseNetwork = class_of(architecture)(architecture, materials)
    if architecture.pruned:
        unfold(network, math.inf)
    return network


def fused(network: BaseNetwork) -> BaseNetwork:
    """A copy for inference, with each batch norm of Ultralytics' layers folded into its convolution."""
    network = copy.deepcopy(network).eval()
    for module in list(network.modules()):
        if isinstance(module, Conv):
            module.conv = fuse_conv_and_bn(module.conv, module.bn)
            module.bn = nn.Identity()
        elif isinstance(module, Detect):
            module.fuse()
    return network
