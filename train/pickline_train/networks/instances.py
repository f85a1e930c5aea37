"""Networks that give each piece a mask: FE-YOLO with a mask head, and Mask R-CNN as the baseline."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Segment
from ultralytics.utils.loss import v8SegmentationLoss

from pickline.arrays import Size
from pickline.vision.instances import MASK_STRIDE, PROTOTYPES, Instance
from pickline.vision.prototypes import Letterbox, PrototypeHead
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.detectors import DetectorNetwork, set_activation
from pickline_train.networks.pretrained import RESNET, pretrained
from pickline_train.networks.trainable import (
    SIZED_AT,
    BaseNetwork,
    Batch,
    FromImageNet,
    Losses,
    Tensors,
    flops_of,
    output_detached,
    summed,
)
from pickline_train.networks.unfold import resize_to
from pickline_train.precision import floats, in_bf16

MASK_CHANNELS = 32


class InstanceNetwork(BaseNetwork):
    """A network that gives each piece or machine its own mask."""

    mask_stride = 1
    """Its loss takes the labels' masks at this many pixels a cell."""
    longest_box_px = math.inf

    def instances_in(self, images: Tensor, size: Size, min_score: float) -> list[Instance]:
        """`images` is one padded input, with a picture of `size` in its top left corner."""
        raise NotImplementedError


class MaskedDetector(DetectorNetwork, InstanceNetwork):
    """FE-YOLO with a mask head. Each box comes with weights for a few prototype masks, which the picture shares."""

    can_grow_from_detector = True
    mask_stride = MASK_STRIDE
    longest_box_px = 960

    def __init__(self, architecture: Architecture, materials: int) -> None:
        super().__init__(architecture, materials)
        self._add_mask_head()

    def grow_from_detector(self, tensors: Tensors, materials: int) -> None:
        resize_to(self, tensors)
        self.load_state_dict(tensors, strict=False)
        self._add_mask_head()

    def init_criterion(self) -> Any:
        return v8SegmentationLoss(self)

    def forward(self, given: Any, *arguments: Any, **options: Any) -> Any:
        """In use it gives one flat output, as the runtimes take: see `pickline.vision.prototypes`."""
        output = super().forward(given, *arguments, **options)
        head = self.model[-1]
        if not isinstance(given, Tensor) or head.training:
            return output
        parts = output if head.export else output[0]
        return torch.cat([part.flatten(1) for part in parts], 1)

    def instances_in(self, images: Tensor, size: Size, min_score: float) -> list[Instance]:
        letterbox = Letterbox(size, size, (images.shape[3], images.shape[2]))
        return PrototypeHead().instances(self(images)[0].cpu().numpy(), letterbox, min_score)

    def _add_mask_head(self) -> None:
        """A new one, to fit the widths that the features have now. The boxes' layers stay."""
        old = self.model[-1]
        head = Segment(old.nc, PROTOTYPES, MASK_CHANNELS, ch=[branch[0].conv.in_channels for branch in old.cv2])
        head.proto.upsample = nn.Upsample(scale_factor=2.0)
        for name in ("cv2", "cv3", "stride", "f", "i"):
            setattr(head, name, getattr(old, name))
        set_activation(head, self.architecture.activation)
        self.model[-1] = head


class MaskRcnn(FromImageNet, InstanceNetwork):
    """torchvision's Mask R-CNN, on ResNet-50 with a feature pyramid. It sees pictures at the scale they come in."""

    large = True
    exportable = False
    fine_tunable = False

    def __init__(self, architecture: Architecture, materials: int) -> None:
        from torchvision.models.detection import maskrcnn_resnet50_fpn

        super().__init__(architecture)
        self.stock = maskrcnn_resnet50_fpn(weights_backbone=None, num_classes=materials + 1)
        self.stock.transform.resize = _unresized
        _freeze_as_pretrained(self.stock.backbone.body)
        heads = self.stock.roi_heads
        # Boxes are decoded from these outputs, inside torchvision's forward.
        for part in (self.stock.backbone, self.stock.rpn.head, heads.box_predictor, heads.mask_predictor):
            part.register_forward_hook(_output_in_float)

    @property
    def box_heads(self) -> Any:
        """torchvision's `RoIHeads`."""
        return self.stock.roi_heads

    @classmethod
    def learning_rate(cls, architecture: Architecture, fine_tuning: bool) -> float:
        return 0.0003

    def start_from_imagenet(self) -> None:
        self.stock.backbone.body.load_state_dict(pretrained(RESNET, num_classes=0).state_dict())

    def count_flops(self) -> float:
        """The heads' cost follows the regions and not the area. No mask is counted, as a blank picture has none."""
        self.box_heads.score_thresh = 1
        return flops_of(self, SIZED_AT)

    def output(self, images: Tensor) -> Any:
        return in_bf16(lambda given: self.stock(list(given)), images, self.bf16)

    def losses(self, batch: Batch) -> Losses:
        side = batch["img"].shape[-1]
        # Its 512 regions are meant for 800 pixels, and a smaller scene has fewer worth looking at.
        self.box_heads.fg_bg_sampler.batch_size_per_image = int(np.clip(side // 2, 32, 512))
        targets = [_target(batch, number, side) for number in range(len(batch["img"]))]
        return summed(in_bf16(lambda images: self.stock(list(images), targets), batch["img"], self.bf16))

    def instances_in(self, images: Tensor, size: Size, min_score: float) -> list[Instance]:
        self.box_heads.score_thresh = min_score
        (found,) = self(images[..., : size[1], : size[0]])
        instances = []
        for label, score, mask in zip(found["labels"].tolist(), found["scores"].tolist(), found["masks"], strict=True):
            instances.append(Instance.of(label - 1, score, (0, 0), (mask[0] > 0.5).byte().cpu().numpy()))
        return [instance for instance in instances if instance]


def _freeze_as_pretrained(encoder: Any) -> None:
    """As torchvision does for pretrained weights: batches are too small for batch norm, and the stem stays."""
    from torchvision.ops import FrozenBatchNorm2d

    for parent in list(encoder.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.BatchNorm2d):
                setattr(parent, name, FrozenBatchNorm2d(layer.num_features))
    encoder.layer1.register_forward_hook(output_detached)


def _unresized(image: Tensor, target: Tensors | None = None) -> tuple[Tensor, Tensors | None]:
    return image, target


def _output_in_float(module: nn.Module, inputs: Any, output: Any) -> Any:
    return floats(output)


def _target(batch: Batch, number: int, side: int) -> Tensors:
    """One scene's labels, as torchvision takes them."""
    own = batch["batch_idx"] == number
    centres, sizes = (batch["bboxes"][own] * side).split(2, 1)
    numbers = torch.arange(1, len(centres) + 1, device=centres.device)
    return {
        "boxes": torch.hstack([centres - sizes / 2, centres + sizes / 2]),
        "labels": batch["cls"][own, 0].long() + 1,
        "masks": (batch["masks"][number] == numbers[:, None, None]).byte(),
    }
