"""Labelled photos that need no one's camera."""

import cv2
import numpy as np

from pickline.datasets.synthetic.cutouts import paste
from pickline.datasets.synthetic.drawn import draw_piece
from pickline.datasets.synthetic.surfaces import BELT_COLOURS, draw_belt
from pickline.geometry import project, shifting

MATERIALS = ["brick", "concrete", "tile"]
PAINTS = {"brick": (0, 0, 180), "concrete": (0, 180, 0), "tile": (180, 0, 0)}
"""So far apart that a few steps of training tell them apart, whatever the processor's rounding."""


def drawn_photo(seed, size=(1024, 640), painted=False):
    """The picture, and each piece's material and outline."""
    rng = np.random.default_rng(seed)
    image, pieces = draw_belt(rng, size, BELT_COLOURS[0]), []
    for x in range(90, size[0] - 60, 210):
        for y in range(90, size[1] - 60, 150):
            cutout = draw_piece(rng)
            if painted:
                cutout.pixels[..., :3] = cutout.pixels[..., :3] // 4 + np.uint8(PAINTS[cutout.material])
            matrix = shifting(x + rng.uniform(-25, 25), y + rng.uniform(-25, 25)) @ cutout.centred
            paste(image, cutout, matrix, (2, 2))
            pieces.append((cutout.material, project(matrix, cutout.outline)))
    return image, pieces


def write_drawn_dataset(root, painted=False):
    for split, seeds in (("train", range(12)), ("valid", range(100, 102))):
        (root / split).mkdir()
        for seed in seeds:
            image, pieces = drawn_photo(seed, painted=painted)
            cv2.imwrite(str(root / split / f"{seed}.jpg"), image)
            rows = [[MATERIALS.index(name), *(outline / image.shape[1::-1]).ravel()] for name, outline in pieces]
            (root / split / f"{seed}.txt").write_text("\n".join(" ".join(map(str, row)) for row in rows))
    (root / "data.yaml").write_text(f"names: {MATERIALS}")
    return root
