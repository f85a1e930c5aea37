"""Outlines the piece in each box with SAM 2.1."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch

from pickline.arrays import Box, Floats, Image, Size
from pickline.datasets.masks import outlines_of
from pickline.geometry import resize, scaling, shifting, size_of, warp
from pickline_train.labelling.hub import SAM, loading, weights_of

SIDE = 512
"""Half of SAM's own, which is six times as fast on a CPU. Small pieces get a closer view instead."""
LEAST_BOX_PX = 32
"""A box that would be shorter than this in SAM's input is looked at in a crop."""
BOXES_AT_ONCE = 16
MARGIN = 0.1
"""A mask may overhang its box by this share of the box's sides."""
LEAST_PART = 0.05
"""A part or a hole under this share of the largest part is a speck."""
TOLERANCE_PX = 0.5

Crop = tuple[int, int, int, int]
"""x0, y0, x1, y1."""


class SamOutliner:
    """SAM 2.1, prompted with boxes."""

    def __init__(self, name: str = SAM) -> None:
        self.name = name
        with loading(name) as transformers:
            config = transformers.Sam2Config.from_pretrained(name)
            config.prompt_encoder_config.image_size = SIDE
            config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
            self.network = weights_of(transformers.Sam2Model, name, config=config)

    def outlines(self, image: Image, boxes: Sequence[Box]) -> list[list[Floats]]:
        """For each box, the polygons of its piece's parts and holes. There are none where SAM sees nothing."""
        outlines: list[list[Floats]] = [[] for _ in boxes]
        for crop, members in crops_for(boxes, size_of(image)):
            all_logits = self._logits(image, crop, [boxes[number] for number in members])
            for number, logits in zip(members, all_logits, strict=True):
                outlines[number] = _polygons(logits, crop, boxes[number])
        return outlines

    @torch.no_grad()
    def _logits(self, image: Image, crop: Crop, boxes: Sequence[Box]) -> Iterator[Floats]:
        """For each box, a coarse plane over the crop that is positive on the piece."""
        x0, y0, x1, y1 = crop
        square = resize(image[y0:y1, x0:x1], (SIDE, SIDE))
        pixels = cv2.dnn.blobFromImage(square, 1 / 57.6, mean=(123.7, 116.3, 103.5), swapRB=True)
        device = self.network.device
        features = self.network.get_image_embeddings(torch.from_numpy(pixels).to(device))
        corners = (np.reshape(boxes, (-1, 2, 2)) - (x0, y0)) * SIDE / (x1 - x0, y1 - y0)
        prompts = torch.tensor(corners.reshape(1, -1, 4), dtype=torch.float32, device=device)
        for batch in torch.split(prompts, BOXES_AT_ONCE, dim=1):
            result = self.network(image_embeddings=features, input_boxes=batch, multimask_output=False)
            yield from result.pred_masks[0, :, 0].cpu().numpy()


def crops_for(boxes: Sequence[Box], photo: Size) -> list[tuple[Crop, list[int]]]:
    """Few crops, each with the numbers of the boxes that it shows whole and large enough."""
    sides = [_crop_side(box, max(photo)) for box in boxes]
    waiting = sorted(range(len(boxes)), key=lambda number: (sides[number], boxes[number]))
    crops = []
    while waiting:
        first = waiting[0]
        crop = _crop_at(boxes[first], sides[first], photo)
        # A close crop serves the larger boxes that it happens to hold as well.
        members = [number for number in waiting if number == first or _holds(crop, boxes[number])]
        crops.append((crop, members))
        waiting = [number for number in waiting if number not in members]
    return crops


def _crop_side(box: Box, photo_side: int) -> int:
    """The photo's long side, halved as often as the box needs and the photo's own detail allows."""
    length = max(box[2] - box[0], box[3] - box[1])
    side = photo_side
    while length * SIDE / side < LEAST_BOX_PX and side >= 1.5 * SIDE:
        side = (side + 1) // 2
    return side


def _crop_at(box: Box, side: int, photo: Size) -> Crop:
    """The boxes are taken from left to right, so the crop reaches to the right of this one."""
    width = min(side, photo[0])
    height = min(side, photo[1])
    x = min(max(round(box[0] - width / 8), 0), photo[0] - width)
    y = min(max(round((box[1] + box[3] - height) / 2), 0), photo[1] - height)
    return x, y, x + width, y + height


def _holds(crop: Crop, box: Box) -> bool:
    return crop[0] <= box[0] and crop[1] <= box[1] and box[2] <= crop[2] and box[3] <= crop[3]


def _polygons(logits: Floats, crop: Crop, box: Box) -> list[Floats]:
    corners = np.reshape(box, (2, 2))
    margin = MARGIN * (corners[1] - corners[0]) + 1
    x0, y0 = np.maximum(np.floor(corners[0] - margin), crop[:2]).astype(int).tolist()
    x1, y1 = np.minimum(np.ceil(corners[1] + margin), crop[2:]).astype(int).tolist()
    rows, columns = logits.shape
    to_crop = scaling((crop[2] - crop[0]) / columns, (crop[3] - crop[1]) / rows)
    mask = warp(logits, shifting(crop[0] - x0, crop[1] - y0) @ to_crop, (x1 - x0, y1 - y0)) > 0
    contours = [contour.astype(np.float32) for contour in outlines_of(mask.view(np.uint8), (x0, y0))]
    largest = max(map(cv2.contourArea, contours), default=0)
    kept = [contour for contour in contours if cv2.contourArea(contour) >= LEAST_PART * largest]
    # The tolerance is in SAM's pixels, since the mask has no finer detail.
    tolerance = max(1, TOLERANCE_PX * max(crop[2] - crop[0], crop[3] - crop[1]) / SIDE)
    polygons = [cv2.approxPolyDP(contour, tolerance, closed=True)[:, 0].astype(float) for contour in kept]
    return sorted((polygon for polygon in polygons if len(polygon) >= 3), key=len, reverse=True)
