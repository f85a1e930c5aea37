"""Draws a piece as a solid: an upright prism, whose top is its picture and whose sides show toward the camera."""

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.datasets.synthetic.cutouts import Cutout, paste
from pickline.geometry import project

SUBPIXEL_BITS = 4
SIDE_SHADE, SIDE_CONTRAST = 0.62, 0.18
"""A side face has this share of the top's brightness, more or less by the way that it faces."""


def draw_solid(canvas: Image, cutout: Cutout, to_base: Floats, to_top: Floats, shadow_px: float) -> None:
    """The two matrices take the cutout's pixels to where its base and its top are seen on the canvas."""
    if paste(canvas, cutout, to_base, (shadow_px, shadow_px)):
        _draw_sides(canvas, cutout, project(to_base, cutout.outline), project(to_top, cutout.outline))
    paste(canvas, cutout, to_top, (0, 0), darkness=0)


def _draw_sides(canvas: Image, cutout: Cutout, base: Floats, top: Floats) -> None:
    """Only those that face the camera. The top would hide the others."""
    colour = np.array(cv2.mean(cutout.pixels, cutout.pixels[..., 3])[:3])
    edges = np.roll(base, -1, axis=0) - base
    clockwise = np.sign(cv2.contourArea(base.astype(np.float32), oriented=True))
    normals = clockwise * edges[:, ::-1] * (1, -1) / np.maximum(np.linalg.norm(edges, axis=1), 1e-9)[:, None]
    faces = np.stack([base, np.roll(base, -1, axis=0), np.roll(top, -1, axis=0), top], axis=1)
    corners = np.round((faces - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
    for index in np.flatnonzero((normals * (top - base)).sum(axis=1) < 0):
        shade = SIDE_SHADE - SIDE_CONTRAST * normals[index].mean()
        cv2.fillConvexPoly(canvas, corners[index], (shade * colour).tolist(), cv2.LINE_8, SUBPIXEL_BITS)
