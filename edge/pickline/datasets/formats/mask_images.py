"""Pictures whose values number the classes."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow

from pickline.arrays import Image
from pickline.datasets.formats.class_names import ClassNames
from pickline.datasets.formats.fields import Labelled
from pickline.datasets.masks import labels_in
from pickline.geometry import size_of

WHITE = 255


def read_mask(file: Path, names: ClassNames) -> Labelled:
    """Class 0 is the background, as is 255 if it has no name."""
    numbers = _class_numbers(file)
    levels = int(numbers.max()) + 1
    present = set(np.flatnonzero(cv2.calcHist([numbers], [0], None, [levels], [0, levels])).tolist())
    class_of = {number: number for number in names.by_number}
    if len(class_of) == 2 and 1 not in present:
        class_of[WHITE] = 1
    unnamed = present - {WHITE, *class_of}
    if unnamed:
        raise ValueError(
            f"its value {min(unnamed)} is not among the {len(names.by_number)} names, "
            "of which the first is the background"
        )
    labels = []
    for value in sorted((present & set(class_of)) - {0}):
        labels += labels_in(numbers == value, names.of(class_of[value]))
    return Labelled(labels, size_of(numbers))


def _class_numbers(file: Path) -> Image:
    """A palette's indices, or the grey of any other picture. What is transparent in those is background."""
    try:
        with Pillow.open(file) as image:
            if image.format == "JPEG":
                raise ValueError("JPEG changes a mask's class numbers, so export the masks as PNG")
            pixels = np.asarray(image.convert("RGBA") if len(image.getbands()) > 1 else image)
    except Pillow.DecompressionBombError as error:
        raise ValueError("it has too many pixels for a mask") from error
    if pixels.ndim == 3:
        pixels = pixels[..., :3] * (pixels[..., 3:] > 0)
        if (pixels != pixels[..., :1]).any():
            raise ValueError("a mask must be a grey or palette picture of class numbers, and this is in colour")
        return np.ascontiguousarray(pixels[..., 0])
    if pixels.itemsize == 1:
        return pixels.astype(np.uint8)
    # An editor that widens a picture to 16 bits multiplies it by 257.
    return np.asarray(pixels if (pixels % 257).any() else pixels // 257).astype(np.uint16)
