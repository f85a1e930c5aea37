"""Photos with their findings drawn on them."""

import itertools
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.geometry import corners
from pickline.photos import SUFFIXES
from pickline.vision.drawing import draw_piece
from pickline.vision.findings import Finding


def annotated(image: Image, findings: Iterable[Finding]) -> Image:
    """A copy of the photo, with each finding's outline or box, its material and its score."""
    drawn = image.copy()
    for finding in findings:
        material = finding["material"]
        largest, *others = _outlines(finding, image)
        draw_piece(drawn, largest, f"{material} {finding['score']:.2f}", material)
        for outline in others:
            draw_piece(drawn, outline, "", material)
    return drawn


def save_as_new(image: Image, folder: Path, original: Path) -> Path:
    """Saves under the original's name, with a number added if that is taken. No file is ever overwritten."""
    suffix = original.suffix if original.suffix.lower() in SUFFIXES else ".jpg"
    data = cv2.imencode(suffix, image)[1].tobytes()
    for number in itertools.count(1):
        path = folder / (f"{original.stem}-{number}{suffix}" if number > 1 else original.stem + suffix)
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(data)
            break
    return path


def _outlines(finding: Finding, image: Image) -> list[Floats]:
    if "outlines" in finding:
        return [np.array(outline) for outline in finding["outlines"]]
    if "outline" in finding:
        return [np.array(finding["outline"])]
    height, width = image.shape[:2]
    return [corners(*finding.get("box", (0, 0, width, height)))]
