"""Pieces cut out of photos along their outlines, and laid on another belt."""

from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.datasets.labels import Label
from pickline.datasets.masks import fill
from pickline.geometry import bounds, project, shifting, warp

MARGIN_PX = 4


@dataclass(frozen=True, slots=True, eq=False)
class Cutout:
    """A piece on a transparent ground, ready to be laid on a belt."""

    material: str
    pixels: Image
    """BGRA."""
    outline: Floats
    """(n, 2) points, in the coordinates of `pixels`."""

    @property
    def centred(self) -> Floats:
        """The matrix that moves the middle of the piece to the origin."""
        x0, y0, x1, y1 = bounds(self.outline)
        return shifting(-(x0 + x1) / 2, -(y0 + y1) / 2)


def cut_out(image: Image, labels: tuple[Label, ...]) -> list[Cutout]:
    """The labelled pieces that have one outline and lie wholly inside the picture."""
    cutouts = []
    for label in labels:
        x0, y0, x1, y1 = np.round(label.box).astype(int) + np.array([-1, -1, 1, 1]) * MARGIN_PX
        if len(label.polygons) == 1 and min(x0, y0) >= 0 and x1 <= image.shape[1] and y1 <= image.shape[0]:
            outline = label.polygons[0] - (x0, y0)
            pixels = np.dstack([image[y0:y1, x0:x1], fill((x1 - x0, y1 - y0), [outline])])
            cutouts.append(Cutout(label.material, pixels, outline))
    return cutouts


def paste(
    canvas: Image,
    cutout: Cutout,
    matrix: Floats,
    shadow_px: tuple[float, float],
    gain: float = 1.0,
    darkness: float = 0.5,
) -> tuple[tuple[slice, slice], Image] | None:
    """Lays a piece and its shadow on the canvas. Returns the region touched and the piece's mask there."""
    margin = MARGIN_PX + max(map(abs, shadow_px))
    box = bounds(project(matrix, cutout.outline)) + np.array([-margin, -margin, margin, margin])
    x0, y0, x1, y1 = np.clip(box, 0, canvas.shape[1::-1] * 2).astype(int).tolist()
    if x1 <= x0 or y1 <= y0:
        return None
    size = x1 - x0, y1 - y0
    patch = warp(cutout.pixels, shifting(-x0, -y0) @ matrix, size, outside=0)
    mask = cv2.extractChannel(patch, 3)
    shade = cv2.blur(cv2.warpAffine(mask, shifting(*shadow_px)[:2], size), (5, 5))
    region = slice(y0, y1), slice(x0, x1)
    opacity = mask * np.float32(1 / 255)
    showing = (1 - opacity) * (1 - shade * np.float32(darkness / 255))
    below = cv2.multiply(canvas[region], cv2.merge([showing] * 3), dtype=cv2.CV_32F)
    above = cv2.multiply(cv2.cvtColor(patch, cv2.COLOR_BGRA2BGR), cv2.merge([opacity] * 3), dtype=cv2.CV_32F)
    canvas[region] = cv2.addWeighted(below, 1, above, gain, 0, dtype=cv2.CV_8U)
    return region, mask
