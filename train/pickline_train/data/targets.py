"""The labels of a batch of scenes, in the form that each task's loss reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
import torch
from torch import Tensor

from pickline.datasets.synthetic.scenes import Scene


class Targets(Protocol):
    """A maker of a batch's tensors, all but its pictures."""

    def __call__(self, scenes: Sequence[Scene]) -> dict[str, Tensor]: ...


@dataclass(frozen=True, slots=True)
class BoxTargets:
    """A detector's targets: a box and a material for each piece."""

    materials: tuple[str, ...]

    def __call__(self, scenes: Sequence[Scene]) -> dict[str, Tensor]:
        rows = [
            (number, self.materials.index(label.material), *label.box)
            for number, scene in enumerate(scenes)
            for label in scene.labels()
        ]
        table = torch.tensor(rows, dtype=torch.float32).reshape(-1, 6)
        return yolo_boxes(table[:, 0], table[:, 1], table[:, 2:] / len(scenes[0].image))


@dataclass(frozen=True, slots=True)
class MaskTargets:
    """An instance model's targets: the boxes, and for each scene a map of its pieces' numbers."""

    materials: tuple[str, ...]
    stride: int
    """Pixels in a cell of the map. A loss takes time by the cell."""

    def __call__(self, scenes: Sequence[Scene]) -> dict[str, Tensor]:
        side = len(scenes[0].image) // self.stride
        maps = [cv2.resize(scene.numbered(), (side, side), interpolation=cv2.INTER_NEAREST_EXACT) for scene in scenes]
        return BoxTargets(self.materials)(scenes) | {"masks": torch.from_numpy(np.stack(maps))}


@dataclass(frozen=True, slots=True)
class ClassTargets:
    """A segmenter's targets: each pixel's class, and if `weighted`, a weight for each class."""

    materials: tuple[str, ...]
    weighted: bool

    def __call__(self, scenes: Sequence[Scene]) -> dict[str, Tensor]:
        classes = torch.from_numpy(np.stack([scene.classes(self.materials) for scene in scenes]))
        if not self.weighted:
            return {"classes": classes}
        # ENet's weights: from 1.4 for a class that fills the batch to 50 for one that is hardly there.
        shares = classes.flatten().bincount(minlength=len(self.materials) + 1) / classes.numel()
        return {"classes": classes, "weights": 1 / torch.log(1.02 + shares)}


def yolo_boxes(scenes: Tensor, materials: Tensor, corners: Tensor) -> dict[str, Tensor]:
    """As Ultralytics' loss reads them. Each piece has a scene, a material, and corners as shares of the scene."""
    starts, ends = torch.split(corners, 2, 1)
    return {
        "batch_idx": scenes,
        "cls": materials[:, None],
        "bboxes": torch.hstack([(starts + ends) / 2, ends - starts]),
    }
