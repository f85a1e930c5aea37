"""Pieces or machines, each with its own mask."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Box, Floats, Image

PROTOTYPES = 16
MASK_STRIDE = 4
"""The mask head of pickline's own instance models has so many prototypes, with a cell for so many pixels each way."""
OUTLINE_TOLERANCE_PX = 0.75


@dataclass(frozen=True, slots=True, eq=False)
class Instance:
    """One thing in a picture, with its mask."""

    material: int
    score: float
    corner: tuple[int, int]
    """Where the mask's top left pixel lies in the picture."""
    mask: Image
    """1 inside and 0 outside, cut tight."""
    network_box: Box | None = None
    """The box that the network gave, where that is to be reported and not the mask's bounds."""
    polygon: Floats | None = None
    """The exact outline, where the mask was drawn from one: the corners of an oriented box."""

    @classmethod
    def of(cls, material: int, score: float, corner: tuple[int, int], mask: Image) -> "Instance | None":
        """Cuts the mask tight. None if it is empty."""
        x, y, width, height = cv2.boundingRect(mask)
        if not width:
            return None
        tight = mask[y : y + height, x : x + width].copy()
        return cls(material, score, (corner[0] + x, corner[1] + y), tight)

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The mask's bounds."""
        x, y = self.corner
        height, width = self.mask.shape
        return x, y, x + width, y + height

    @property
    def reported_box(self) -> Box:
        return self.network_box or self.box

    def outlines(self) -> list[Floats]:
        """One for each separate part, the largest first."""
        if self.polygon is not None:
            return [self.polygon]
        rims, _ = cv2.findContours(self.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        largest_first = sorted(rims, key=cv2.contourArea, reverse=True)
        simplified = (cv2.approxPolyDP(rim, OUTLINE_TOLERANCE_PX, closed=True) for rim in largest_first)
        return [rim[:, 0] + 0.5 + self.corner for rim in simplified]

    def mask_within(self, region: Sequence[int]) -> Image:
        """The mask over a region x0, y0, x1, y1 of the picture, which may reach beyond it."""
        x0, y0, x1, y1 = region
        shift = np.array([[1, 0, self.corner[0] - x0], [0, 1, self.corner[1] - y0]], np.float64)
        return cv2.warpAffine(self.mask, shift, (x1 - x0, y1 - y0), flags=cv2.INTER_NEAREST)

    def iou(self, other: "Instance") -> float:
        """Of the two masks."""
        shared = np.count_nonzero(self.mask & other.mask_within(self.box))
        return float(shared / (np.count_nonzero(self.mask) + np.count_nonzero(other.mask) - shared))

    def zoomed(self, factor: float) -> "Instance | None":
        x0, y0, x1, y1 = (round(side * factor) for side in self.box)
        mask = cv2.resize(self.mask * np.uint8(255), (max(x1 - x0, 1), max(y1 - y0, 1)))
        return self.of(self.material, self.score, (x0, y0), (mask > 127).view(np.uint8))
