"""Networks that give each piece a mask: FE-YOLO with a mask head, and Mask R-CNN as the baseline."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Segment
from ultralytics.utils.loss import v8SegmentationLoss

from pickline.vision.instances import PROTOTYPES, Instance
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.detectors import DetectorNetwork, set_activation
from pickline_train.networks.pretrained import RESNET, pretrained
from pickline_train.networks.trainable import FromImageNet
from pickline_train.precision import floats, in_bf16

MASK_CHANNELS = 32


class MaskedDetector(DetectorNetwork):
    """Each box comes with weights for a few prototype masks, which the whole picture shares."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        super().__init__(architecture, materials)
        self.add_mask_head()

    def add_mask_head(self) -> None:
        """A new one, to fit the widths that the features have now. The boxes' layers stay."""
        old = self.model[-1]
        head = Segment(old.nc, PROTOTYPES, MASK_CHANNELS, ch=[branch[0].conv.in_channels for branch in old.cv2])
        head.proto.upsample = nn.Upsample(scale_factor=2.0)
        head.cv2, head.cv3, head.stride, head.f, head.i = old.cv2, old.cv3, old.stride, old.f, old.i
        set_activation(head, self.architecture.activation)
        self.model[-1] = head

    def init_criterion(self) -> Any:
        return v8SegmentationLoss(self)

    def forward(self, given: Any, *arguments: Any, **options: Any) -> Any:
        """In use it gives one flat output, as the runtimes take: see `pickline.vision.instances`."""
        output = super().forward(given, *arguments, **options)
        if not isinstance(given, Tensor) or self.model[-1].training:
            return output
        return torch.cat([part.flatten(1) for part in (output if self.model[-1].export else output[0])], 1)


class MaskRcnn(FromImageNet):
    """torchvision's, on ResNet-50 with a feature pyramid. It sees pictures at the scale that they come in."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        from torchvision.models.detection import maskrcnn_resnet50_fpn
        from torchvision.ops import FrozenBatchNorm2d

        super().__init__(architecture)
        self.stock = maskrcnn_resnet50_fpn(weights_backbone=None, num_classes=materials + 1)
        self.stock.transform.resize = lambda image, target=None: (image, target)
        self.stock.roi_heads.score_thresh = 0.01
        encoder, heads = self.stock.backbone.body, self.stock.roi_heads
        # As torchvision does for pretrained weights: batches are too small for batch norm, and the stem stays.
        for parent in list(encoder.modules()):
            for name, layer in parent.named_children():
                if isinstance(layer, nn.BatchNorm2d):
                    setattr(parent, name, FrozenBatchNorm2d(layer.num_features))
        encoder.layer1.register_forward_hook(lambda _, __, output: output.detach())
        for part in (self.stock.backbone, self.stock.rpn.head, heads.box_predictor, heads.mask_predictor):
            part.register_forward_hook(lambda _, __, output: floats(output))

    def start_from_imagenet(self) -> None:
        self.stock.backbone.body.load_state_dict(pretrained(RESNET, num_classes=0).state_dict())

    def forward(self, batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        side = batch["img"].shape[-1]
        # Its 512 regions are meant for 800 pixels, and a smaller scene has fewer worth looking at.
        self.stock.roi_heads.fg_bg_sampler.batch_size_per_image = int(np.clip(side // 2, 32, 512))
        targets = [_target(batch, number, side) for number in range(len(batch["img"]))]
        losses = in_bf16(lambda images: self.stock(list(images), targets), batch["img"], self.bf16)
        return torch.stack([*losses.values()]).sum(), {name: loss.detach() for name, loss in losses.items()}

    def instances_in(self, images: Tensor, min_score: float) -> list[Instance]:
        (found,) = in_bf16(lambda images: self.stock(list(images)), images, self.bf16)
        rows = zip(found["labels"].tolist(), found["scores"].tolist(), found["masks"], strict=True)
        masks = ((label - 1, score, (0, 0), (mask[0] > 0.5).byte().cpu().numpy()) for label, score, mask in rows)
        return [instance for each in masks if each[1] >= min_score and (instance := Instance.of(*each))]


def _target(batch: dict[str, Any], number: int, side: int) -> dict[str, Tensor]:
    own = batch["batch_idx"] == number
    centres, sizes = (batch["bboxes"][own] * side).split(2, 1)
    numbers = torch.arange(1, len(centres) + 1, device=centres.device)
    return {
        "boxes": torch.hstack([centres - sizes / 2, centres + sizes / 2]),
        "labels": batch["cls"][own, 0].long() + 1,
        "masks": (batch["masks"][number] == numbers[:, None, None]).byte(),
    }
