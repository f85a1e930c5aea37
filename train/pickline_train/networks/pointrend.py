"""PointRend (Kirillov et al. 2020) on torchvision's Mask R-CNN: the best network of the AIDCON paper.

A light head gives each box a mask of 7x7 cells. A perceptron then decides anew at single points, from the finest
features there. It is asked only where the mask is uncertain, which is along the outline.

Points are (x, y) from 0 to 1 within their box, in tensors of (boxes, points, 2).
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pickline_train.networks.architecture import Architecture
from pickline_train.networks.instances import MaskRcnn
from pickline_train.networks.trainable import Tensors

FINEST_LEVEL = "0"
FINEST_STRIDE = 4
CHANNELS = 256
POOLED_SIDE = 14
COARSE_SIDE = 7
FINAL_SIDE = 224
TRAINING_POINTS = 14**2
OVERSAMPLING = 3
UNCERTAIN_SHARE = 0.75
"""Of the training points. The rest are spread evenly, so that the inside of a mask is learnt too."""
REFINED_SIDE = 28
"""Each step of the subdivision decides this many points, squared."""


class PointRend(MaskRcnn):
    """Mask R-CNN with PointRend's mask head in place of its own."""

    def __init__(self, architecture: Architecture, materials: int) -> None:
        super().__init__(architecture, materials)
        self.stock.roi_heads = PointRendHeads(self.stock.roi_heads, materials)

    @property
    def box_heads(self) -> Any:
        return self.stock.roi_heads.box_heads


class PointHead(nn.Module):
    """A perceptron that gives a point's logits. Each of its layers also reads the coarse mask at that point."""

    def __init__(self, materials: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv1d(CHANNELS + materials, CHANNELS, 1) for _ in range(3))
        self.predict = nn.Conv1d(CHANNELS + materials, materials, 1)

    def forward(self, features: Tensor, coarse: Tensor) -> Tensor:
        for layer in self.layers:
            features = layer(torch.cat([features, coarse], 1)).relu()
        logits: Tensor = self.predict(torch.cat([features, coarse], 1))
        return logits


class PointRendHeads(nn.Module):
    """A stand-in for torchvision's `RoIHeads`. It leaves the boxes to those, and draws the masks itself."""

    def __init__(self, box_heads: Any, materials: int) -> None:
        super().__init__()
        for name in ("mask_roi_pool", "mask_head", "mask_predictor"):
            setattr(box_heads, name, None)
        self.box_heads = box_heads
        self.coarse_head = nn.Sequential(
            nn.Conv2d(CHANNELS, CHANNELS, 2, stride=2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(CHANNELS * (POOLED_SIDE // 2) ** 2, 1024),
            nn.ReLU(),
            nn.Linear(1024, 1024),
            nn.ReLU(),
            nn.Linear(1024, materials * COARSE_SIDE**2),
            nn.Unflatten(1, (materials, COARSE_SIDE, COARSE_SIDE)),
        )
        self.point_head = PointHead(materials)

    def forward(
        self, features: Tensors, proposals: list[Tensor], sizes: list[Any], targets: list[Tensors] | None = None
    ) -> tuple[list[Tensors], Tensors]:
        found, losses = self.box_heads(features, proposals, sizes, targets)
        finest = features[FINEST_LEVEL]
        if self.training and targets is not None:
            return found, losses | self._losses(finest, proposals, targets)
        for own_features, own in zip(finest, found, strict=True):
            own["masks"] = self._masks(own_features, own["boxes"], own["labels"] - 1).sigmoid()
        return found, losses

    def _losses(self, finest: Tensor, proposals: list[Tensor], targets: list[Tensors]) -> Tensors:
        regions, matches, labels, _ = self.box_heads.select_training_samples(proposals, targets)
        coarse_errors = []
        point_errors = []
        for number, target in enumerate(targets):
            on_a_piece = labels[number] > 0
            boxes = regions[number][on_a_piece]
            materials = labels[number][on_a_piece] - 1
            truth = target["masks"][matches[number][on_a_piece], None].float()
            coarse = self._coarse(finest[number], boxes)
            own_coarse = _of_material(coarse, materials)
            coarse_errors.append(_errors(own_coarse.flatten(2), truth, _in_picture(_cells(boxes, COARSE_SIDE), boxes)))
            points = training_points(own_coarse.detach())
            logits = self._at_points(finest[number], boxes, coarse, points)
            point_errors.append(_errors(_of_material(logits, materials), truth, _in_picture(points, boxes)))
        return {"loss_mask": _mean(coarse_errors), "loss_point": _mean(point_errors)}

    def _masks(self, features: Tensor, boxes: Tensor, materials: Tensor) -> Tensor:
        """Logits of FINAL_SIDE. The mask is doubled again and again, and its most uncertain points are decided anew."""
        coarse = self._coarse(features, boxes)

        def decide(points: Tensor) -> Tensor:
            return _of_material(self._at_points(features, boxes, coarse, points), materials)

        # Up to this size a step decides every point, so the steps before it would change nothing.
        masks = _square(decide(_cells(boxes, REFINED_SIDE)), REFINED_SIDE)
        while masks.shape[-1] < FINAL_SIDE:
            side = 2 * masks.shape[-1]
            cells = functional.interpolate(masks, (side, side), mode="bilinear").flatten(2)
            uncertain = cells.abs().topk(REFINED_SIDE**2, largest=False).indices
            points = _centres(uncertain[:, 0], side)
            masks = _square(cells.scatter(2, uncertain, decide(points)), side)
        return masks

    def _coarse(self, features: Tensor, boxes: Tensor) -> Tensor:
        pooled = features_at(features, boxes, _cells(boxes, POOLED_SIDE))
        logits: Tensor = self.coarse_head(_square(pooled, POOLED_SIDE))
        return logits.float()

    def _at_points(self, features: Tensor, boxes: Tensor, coarse: Tensor, points: Tensor) -> Tensor:
        logits: Tensor = self.point_head(features_at(features, boxes, points), _sampled(coarse, points))
        return logits.float()


def training_points(masks: Tensor) -> Tensor:
    """Random points, most of them where the coarse logits are near 0."""
    candidates = torch.rand(len(masks), OVERSAMPLING * TRAINING_POINTS, 2, device=masks.device)
    count = int(UNCERTAIN_SHARE * TRAINING_POINTS)
    uncertain = _sampled(masks, candidates)[:, 0].abs().topk(count, largest=False).indices
    anywhere = torch.rand(len(masks), TRAINING_POINTS - count, 2, device=masks.device)
    return torch.cat([candidates.take_along_dim(uncertain[..., None], 1), anywhere], 1)


def features_at(features: Tensor, boxes: Tensor, points: Tensor) -> Tensor:
    """From one picture's finest features to (boxes, channels, points)."""
    in_cells = _in_picture(points, boxes) / FINEST_STRIDE
    shares = in_cells / in_cells.new_tensor([features.shape[2], features.shape[1]])
    sampled = _sampled(features[None], shares.reshape(1, -1, 2))[0]
    return torch.unflatten(sampled, 1, points.shape[:2]).transpose(0, 1)


def _sampled(maps: Tensor, points: Tensor) -> Tensor:
    """Each map's bilinear values at its own points: (maps, channels, points)."""
    grid = 2 * points[:, None] - 1
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)[:, :, 0]


def _errors(logits: Tensor, masks: Tensor, pixels: Tensor) -> Tensor:
    """The cross-entropy at each point, against masks of the whole picture."""
    truth = _sampled(masks, pixels / pixels.new_tensor([masks.shape[3], masks.shape[2]]))
    return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").flatten()


def _mean(errors: list[Tensor]) -> Tensor:
    """0 for a batch with no piece in it."""
    joined = torch.cat(errors)
    return joined.sum() / max(len(joined), 1)


def _of_material(logits: Tensor, materials: Tensor) -> Tensor:
    return logits[torch.arange(len(logits), device=logits.device), materials].unsqueeze(1)


def _in_picture(points: Tensor, boxes: Tensor) -> Tensor:
    starts, ends = torch.split(boxes[:, None], 2, 2)
    return starts + points * (ends - starts)


def _cells(boxes: Tensor, side: int) -> Tensor:
    """For each box, the centres of all the cells of a square grid."""
    return _centres(torch.arange(side**2, device=boxes.device).expand(len(boxes), -1), side)


def _square(cells: Tensor, side: int) -> Tensor:
    return torch.unflatten(cells, 2, (side, side))


def _centres(cells: Tensor, side: int) -> Tensor:
    return (torch.stack([cells % side, cells // side], 2) + 0.5) / side
