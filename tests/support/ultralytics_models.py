"""Ultralytics' own heads and exporter, with weights that are set so that they find coloured bars.

A bar's colour gives its material and its angle. The first moments of the colour around an anchor give its centre.
"""

import math

import cv2
import numpy as np
import torch
import yaml
from torch import nn

import pickline_train  # noqa: F401  (keeps Ultralytics offline)
from pickline.datasets.masks import fill
from pickline.datasets.synthetic.surfaces import BELT_COLOURS, draw_belt
from pickline.geometry import corners, project, shifting, turning
from tests.support.drawn import MATERIALS, PAINTS

INPUT = (256, 192)
LENGTH, WIDTH = 48, 24
ANGLES = (0.5, -0.3, 1.2)
CELL, KERNEL, PROTOTYPES = 4, 19, 8
CELLS_IN_A_BAR = LENGTH * WIDTH / CELL**2
HEADS = {"detect": ("Detect", ["nc"]), "segment": ("Segment", ["nc", PROTOTYPES, 8]), "obb": ("OBB26", ["nc", 1])}
FORMS = {"anchors": {}, "end-to-end": {"nms": False}, "nms": {"nms": True}}


def outline_of(material, x, y):
    bar = corners(-LENGTH / 2, -WIDTH / 2, LENGTH / 2, WIDTH / 2)
    return project(shifting(x, y) @ turning(ANGLES[material]), bar)


def picture_of(bars, size=INPUT, zoom=1):
    """`bars` are (material, x, y) at the model's scale."""
    size = round(size[0] * zoom), round(size[1] * zoom)
    image = draw_belt(np.random.default_rng(0), size, BELT_COLOURS[0])
    for material, x, y in bars:
        share = fill(size, [outline_of(material, x, y) * zoom])[..., None] / 255
        image = image * (1 - share) + share * PAINTS[MATERIALS[material]]
    return image.astype(np.uint8)


class _Peaks(nn.Module):
    """Leaves one anchor for each bar, as an end-to-end head learns to."""

    def forward(self, logits):
        return logits - 1000 * (nn.functional.max_pool2d(logits, 5, 1, 2) - logits)


class _Ballast(nn.Module):
    """Weights that change nothing. Ultralytics takes an export under 100 kB for a damaged one."""

    def __init__(self):
        super().__init__()
        self.zeros = nn.Parameter(torch.zeros(30_000))

    def forward(self, logits):
        return logits + (self.zeros * logits.mean()).sum()


def _branch(weights, bias=0.0, *after):
    """From the share of each cell that has each colour."""
    colours = nn.Conv2d(3, 3, 1)
    colours.weight.data = (1.5 * torch.eye(3) - 0.5)[..., None, None] * 1.2 * 255 / 180
    colours.bias.data[:] = -0.1
    weights = torch.tensor(np.array(weights), dtype=torch.float32)
    last = nn.Conv2d(3, len(weights), weights.shape[-1], padding=weights.shape[-1] // 2)
    last.weight.data = weights
    last.bias.data[:] = bias
    return nn.Sequential(colours, nn.Hardtanh(0, 1), last, *after)


def _box_weights(oriented):
    ys, xs = np.mgrid[:KERNEL, :KERNEL] - KERNEL // 2
    by_material = []
    for material, angle in enumerate(ANGLES):
        turn = angle if oriented else 0
        along = xs * math.cos(turn) + ys * math.sin(turn)
        across = ys * math.cos(turn) - xs * math.sin(turn)
        length, width = np.divide((LENGTH, WIDTH) if oriented else np.ptp(outline_of(material, 0, 0), axis=0), 2 * CELL)
        by_material.append([length - along, width - across, length + along, width + across])
    return np.swapaxes(by_material, 0, 1) / CELLS_IN_A_BAR


def _score_weights():
    weights = np.zeros((3, 3, KERNEL, KERNEL))
    side = KERNEL * CELL
    for material in range(3):
        bar = fill((side, side), [outline_of(material, side / 2, side / 2)])
        weights[material, material] = cv2.resize(bar, (KERNEL, KERNEL), interpolation=cv2.INTER_AREA) / 255
    return 16 * weights / CELLS_IN_A_BAR


def export(folder, task, form="anchors", **settings):
    """The ONNX file."""
    from ultralytics import YOLO

    end_to_end = form == "end-to-end"
    layers = {"backbone": [[-1, 1, "nn.AvgPool2d", [CELL]]], "head": [[[0], 1, *HEADS[task]]]}
    layout = folder / f"bars-{task}-{form}.yaml"
    layout.write_text(yaml.safe_dump({"nc": 3, "reg_max": 1, "end2end": end_to_end, **layers}))
    model = YOLO(layout, task=task)
    model.model.names = dict(enumerate(MATERIALS))
    head = model.model.model[-1]
    mean = np.ones((KERNEL, KERNEL)) / CELLS_IN_A_BAR
    extras = np.eye(PROTOTYPES, 3) if task == "segment" else np.array([ANGLES])
    for prefix in ("", "one2one_") if end_to_end else ("",):
        getattr(head, f"{prefix}cv2")[0] = _branch(_box_weights(task == "obb"))
        getattr(head, f"{prefix}cv3")[0] = _branch(_score_weights(), -11.5, _Ballast(), *[_Peaks()] * end_to_end)
        if task != "detect":
            getattr(head, f"{prefix}cv4")[0] = _branch(extras[..., None, None] * mean)
    if task == "segment":
        head.proto = _branch(np.eye(PROTOTYPES, 3)[..., None, None], -0.5)
    model.model.pt_path = str(layout.with_suffix(".pt"))
    settings = {"imgsz": INPUT[::-1], "max_det": 20, "simplify": False} | FORMS[form] | settings
    return folder / model.export(format="onnx", **settings)
