"""Whole pictures at another size."""

import cv2

from pickline.arrays import Image, Size
from pickline.camera.frame import Picture


def resized(picture: Picture, size: Size) -> Image:
    """A new BGR array."""
    planes = [_resized(plane, size) for plane in picture.planes]
    return planes[0] if picture.to_bgr is None else cv2.transform(cv2.merge(planes), picture.to_bgr)


def _resized(plane: Image, size: Size) -> Image:
    # Bilinear sampling skips pixels once it shrinks by 2 or more, so such steps are averaged first.
    while plane.shape[1] >= 2 * size[0] and plane.shape[0] >= 2 * size[1]:
        plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(plane, size, interpolation=cv2.INTER_LINEAR)
