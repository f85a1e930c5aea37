"""Small, drawn stand-ins for the photos that the shipped models learn from."""

import cv2
import numpy as np


def write_sources(folder, belt_photos):
    """Gives the folder of data, and that of the cut-out items."""
    rng = np.random.default_rng(0)
    (folder / "cyprus-belt").symlink_to(belt_photos)
    for kind in ("concrete", "wood"):
        (folder / "textures" / kind).mkdir(parents=True)
        cv2.imwrite(str(folder / "textures" / kind / "1.png"), rng.integers(60, 200, (124, 124, 3), np.uint8))
    for material in ("glass", "plastic"):
        (folder / "items" / material).mkdir(parents=True)
        item = rng.integers(60, 200, (80, 120, 4), np.uint8)
        item[..., 3] = cv2.ellipse(np.zeros((80, 120), np.uint8), (60, 40), (58, 38), 0, 0, 360, 255, -1)
        cv2.imwrite(str(folder / "items" / material / "1.webp"), item)
    return folder, folder / "items"
