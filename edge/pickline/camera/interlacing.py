"""Interlaced video. Its even and odd rows are taken half a frame apart, so only one of the two fields is used."""

import functools
import logging

import cv2
import numpy as np

from pickline.arrays import Image
from pickline.camera.frame import LazyPicture, Picture

log = logging.getLogger(__name__)

SAMPLE_COLUMNS = 48
LEAST_CONTRAST = 8
ZIGZAG_ROWS = 5
"""Combing is so many steps of that contrast in a column, each the other way from the one before."""
LEAST_ZIGZAGS = 12
LEAST_RATIO = 8
"""Noise and fine texture zigzag too, but as much within one field as from row to row."""
CHECK_EVERY = 10
COMBED_FRAMES = 3
"""After so many in a row, the stream is known to be interlaced."""


def top_field(picture: Picture) -> Picture:
    """A view of the even rows, which stands for the whole picture.

    Where they are the later field, that is a constant delay, and so a part of `camera.latency_ms`.
    """
    return Picture(tuple(plane[::2] for plane in picture.planes), picture.to_bgr, picture.size)


class Deinterlacer:
    """A filter for one stream that may be interlaced without saying so, as video from an analogue camera often is."""

    def __init__(self) -> None:
        self._until_check = 0
        self._combed_frames = 0
        self._latest: tuple[Picture, Picture] | None = None

    def progressive(self, picture: Picture) -> Picture:
        """The picture, or its top field. A picture that is given twice in a row has the same result."""
        if self._latest is None or picture is not self._latest[0]:
            work = functools.partial(self._without_combing, picture)
            self._latest = picture, work() if picture.decoded else LazyPicture(picture.size, work)
        return self._latest[1]

    def _without_combing(self, picture: Picture) -> Picture:
        luma = picture.planes[0]
        if (luma.shape[1], luma.shape[0]) != picture.size:
            return picture  # The stream said so, and this is one field already.
        if self._combed_frames < COMBED_FRAMES:
            self._check(luma)
        return top_field(picture) if self._combed_frames else picture

    def _check(self, luma: Image) -> None:
        self._until_check -= 1
        if self._until_check > 0:
            return
        if is_combed(luma):
            self._combed_frames += 1
        else:
            self._combed_frames = 0
            self._until_check = CHECK_EVERY
        if self._combed_frames == COMBED_FRAMES:
            log.info("The video is interlaced, so only its even rows are used.")


def is_combed(plane: Image) -> bool:
    """Whether something has moved between the even rows and the odd ones."""
    if len(plane) < 4 * ZIGZAG_ROWS:
        return False
    step = max(plane.shape[1] // SAMPLE_COLUMNS, 1)
    columns = plane[:, ::step] if plane.ndim == 2 else plane[:, ::step, 1]
    sample = columns.astype(np.int16)
    zigzags = _zigzags(sample)
    return zigzags >= LEAST_ZIGZAGS and zigzags > LEAST_RATIO * _zigzags(sample[::2])


def _zigzags(sample: Image) -> int:
    steps = np.diff(sample, axis=0)
    steps[1::2] *= -1
    run = np.ones((ZIGZAG_ROWS, 1), np.uint8)
    rising = (steps >= LEAST_CONTRAST).view(np.uint8)
    falling = (steps <= -LEAST_CONTRAST).view(np.uint8)
    return sum(cv2.countNonZero(cv2.erode(mask, run, borderValue=(0,))) for mask in (rising, falling))
