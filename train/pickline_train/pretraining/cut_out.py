"""Cuts household items out of their photos with SAM 2.1. Each lies alone on a plain board, as in TrashNet."""

import logging
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from pickline.arrays import Box, Image
from pickline.files import write_whole
from pickline.photos import read_photo
from pickline_train.labelling.sam import SIDE, SamOutliner

log = logging.getLogger(__name__)

KEPT_SIDE = 224
LEAST_QUALITY = 0.85
"""SAM's own estimate of its mask's IoU."""
LEAST_SHARE = 0.03
MOST_SHARE = 0.85
"""Of the photo. A larger mask is the board, or an item that fills the picture."""
LEAST_EDGES_INSIDE = 0.85
"""The board is plain, so a mask that leaves more of the photo's edges out has missed a part of the item."""


def cut_out_items(photos: Path, out: Path) -> None:
    """Writes `out/MATERIAL/NAME.webp` for each photo. Its alpha is the item, or all of it where none was found."""
    due = [path for path in sorted(photos.glob("*/*.jpg"), key=_number) if not _target(path, out).exists()]
    sam = SamOutliner().network if due else None
    for done, path in enumerate(due):
        if done % 100 == 0:
            log.info("Cutting out item %d of %d", done + 1, len(due))
        image = read_photo(path)
        mask = _item_mask(sam, image)
        x, y, width, height = cv2.boundingRect(mask)
        item = np.dstack([image, mask])[y : y + height, x : x + width]
        factor = min(KEPT_SIDE / max(width, height), 1)
        item = cv2.resize(item, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        write_whole(_target(path, out), cv2.imencode(".webp", item, [cv2.IMWRITE_WEBP_QUALITY, 85])[1].tobytes())


def _number(path: Path) -> int:
    """Taking the photos by number takes the materials in turn."""
    return int("".join(filter(str.isdigit, path.stem)) or 0)


def _target(photo: Path, out: Path) -> Path:
    return out / photo.parent.name / f"{photo.stem}.webp"


@torch.no_grad()
def _item_mask(sam: Any, image: Image) -> Image:
    height, width = image.shape[:2]
    whole = np.full((height, width), 255, np.uint8)
    edges = cv2.Canny(cv2.GaussianBlur(image, (5, 5), 0), 30, 70)
    x, y, wide, tall = cv2.boundingRect(edges)
    if not LEAST_SHARE < wide * tall / (width * height) < 0.99:
        return whole
    box: Box = x / width, y / height, (x + wide) / width, (y + tall) / height
    pixels = cv2.dnn.blobFromImage(image, 1 / 57.6, (SIDE, SIDE), (123.7, 116.3, 103.5), swapRB=True)
    prompt = torch.tensor([[box]], device=sam.device) * SIDE
    found = sam(pixel_values=torch.from_numpy(pixels).to(sam.device), input_boxes=prompt, multimask_output=False)
    inside = cv2.resize(found.pred_masks[0, 0, 0].cpu().numpy(), (width, height)) > 0
    rims, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not rims or found.iou_scores.item() < LEAST_QUALITY:
        return whole
    mask = cv2.fillPoly(np.zeros_like(whole), [max(rims, key=cv2.contourArea)], (255,))
    near_mask = cv2.dilate(mask, np.ones((13, 13), np.uint8))
    covered = cv2.countNonZero(cv2.bitwise_and(edges, near_mask)) / cv2.countNonZero(edges)
    plausible = LEAST_SHARE < cv2.countNonZero(mask) / mask.size < MOST_SHARE
    return mask if plausible and covered >= LEAST_EDGES_INSIDE else whole
