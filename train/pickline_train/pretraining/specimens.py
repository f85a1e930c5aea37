"""The pieces that the embedder learns from, and what DINOv2 makes of each."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pickline.arrays import Floats, Image
from pickline.datasets.labels import Label
from pickline.datasets.synthetic import materials
from pickline.datasets.synthetic.cutouts import Cutout, cut_out, paste
from pickline.datasets.synthetic.drawn import draw_piece
from pickline.datasets.synthetic.sampling import weighted
from pickline.geometry import bounds, close_up, project, turning
from pickline.photos import read_photo
from pickline_train.networks.architecture import TRANSFORMERS
from pickline_train.networks.embedder import APPEARANCE_SIZE
from pickline_train.networks.pretrained import DEVIATION, MEAN, pretrained
from pickline_train.pretraining.loop import as_input
from pickline_train.pretraining.sources import Sources

log = logging.getLogger(__name__)

MIX = {
    "brick": 3,
    "concrete": 3,
    "tile": 2,
    "wood": 2.5,
    "metal": 2,
    "plastic": 2.5,
    "cardboard": 2,
    "rubber": 1,
    "paper": 1.5,
    "glass": 0.5,
    "trash": 0.7,
    "textile": 0.6,
    "device": 1.5,
}
"""The materials that the embedder learns to tell apart, and how often each comes."""
DRAWN_PX = 96
TWIN_SHARE = 0.015
TEACHER_SIDE = 98
TEACHER_BATCH = 64
PLAIN_GREY = 90
COLOUR_WEIGHT = 25.0
"""DINOv2 was taught to ignore colour, so the logarithm of the piece's mean colour is added to its features."""


@dataclass(frozen=True, slots=True, eq=False)
class Specimen:
    """One piece. One from the real belt comes with its photo, and its label there."""

    cutout: Cutout
    real: bool
    photo: tuple[Image, Label] | None = None


def specimens_of(sources: Sources, drawn: int) -> list[Specimen]:
    """The real pieces, and so many drawn ones. They are the same each time."""
    specimens = []
    for photo in sources.belt_photos[0].photos:
        image = read_photo(photo.path)
        for label in photo.labels:
            specimens += [Specimen(cutout, True, (image, label)) for cutout in cut_out(image, (label,))]
    for material, cutouts in sources.library.cutouts.items():
        specimens += [Specimen(cutout, True) for cutout in cutouts if material in sources.library.prints]
    mix = {material: share for material, share in MIX.items() if material in materials.DRAWN}
    for seed in range(drawn):
        rng = np.random.default_rng(seed)
        twins = rng.random() < TWIN_SHARE
        cutout = draw_piece(rng) if twins else materials.draw(rng, sources.library, weighted(rng, mix), DRAWN_PX)
        specimens.append(Specimen(cutout, False))
    return specimens


@torch.no_grad()
def appearances_of(specimens: Sequence[Specimen], device: torch.device) -> Floats:
    """For each, the main components of DINOv2's features and of its colour, as it lies alone on plain grey."""
    teacher = pretrained(TRANSFORMERS["dinov2"], img_size=TEACHER_SIDE, num_classes=0).to(device)
    rows = []
    for start in range(0, len(specimens), TEACHER_BATCH):
        if start % (20 * TEACHER_BATCH) == 0:
            log.info("DINOv2 has seen %d of %d pieces", start, len(specimens))
        cutouts = [specimen.cutout for specimen in specimens[start : start + TEACHER_BATCH]]
        images = as_input(torch.from_numpy(np.stack([_alone(cutout) for cutout in cutouts]))).to(device)
        colours = torch.stack([_colour(cutout) for cutout in cutouts])
        rows.append(torch.hstack([teacher((images - MEAN) / DEVIATION).cpu(), COLOUR_WEIGHT * colours]))
    features = torch.vstack(rows)
    axes = torch.linalg.eigh(torch.cov(features.T)).eigenvectors[:, -APPEARANCE_SIZE:]
    return functional.normalize((features - features.mean(0)) @ axes).numpy()


def _alone(cutout: Cutout) -> Image:
    """With its long axis level, so that the way it happened to lie is no part of its appearance."""
    image = np.full((TEACHER_SIDE, TEACHER_SIDE, 3), PLAIN_GREY, np.uint8)
    x, y = np.linalg.eigh(np.cov(cutout.outline.T))[1][:, -1]
    level = turning(-np.arctan2(y, x))
    framing = close_up(bounds(project(level, cutout.outline)).tolist(), (TEACHER_SIDE, TEACHER_SIDE))
    paste(image, cutout, framing @ level, (0, 0), darkness=0)
    return image


def _colour(cutout: Cutout) -> Tensor:
    """Brightness counts for a fifth, as it depends on the lamps."""
    pixels = cutout.pixels.reshape(-1, 4)
    levels = np.log(np.average(pixels[:, :3], axis=0, weights=pixels[:, 3]) / 255 + 0.05)
    return torch.from_numpy(levels - 0.8 * levels.mean()).float()
