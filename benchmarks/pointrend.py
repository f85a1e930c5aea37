"""PointRend beside Mask R-CNN at equal steps, in a run that is short enough for one core.

    python benchmarks/pointrend.py $PICKLINE_DATA/cyprus-belt runs/pointrend [STEPS]

It takes the belt window of a few photos, at half size. Run it again to resume.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

from pickline.cli.main import app
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.split import hold_out
from pickline.photos import read_photo

BELT_COLUMNS = (240, 752)
PHOTOS = {"train": 24, "valid": 10}
ZOOM = 0.5
BATCH = 2
CROP = 96


def write_windows(data: Path, split: str, folder: Path) -> None:
    """Photos from all over the split, with their outlines in LabelMe's format."""
    folder.mkdir(parents=True, exist_ok=True)
    photos = read_dataset(data, split).photos
    left, right = BELT_COLUMNS
    for number in np.linspace(0, len(photos) - 1, PHOTOS[split]).astype(int).tolist():
        photo = photos[number]
        window = cv2.resize(read_photo(photo.path)[:, left:right], None, fx=ZOOM, fy=ZOOM, interpolation=cv2.INTER_AREA)
        shapes = [
            {"label": label.material, "points": ((label.polygons[0] - (left, 0)) * ZOOM).tolist()}
            for label in photo.labels
        ]
        cv2.imwrite(str(folder / f"{photo.path.stem}.png"), window)
        (folder / f"{photo.path.stem}.json").write_text(json.dumps({"shapes": shapes}))


def main(data: Path, out: Path, steps: int = 100) -> None:
    for split in PHOTOS:
        write_windows(data, split, out / "data" / split)
    training, _ = hold_out(read_dataset(out / "data", "train"))
    # Ultralytics lowers the learning rate between epochs, so there are two.
    scenes = round(steps * BATCH / 2 / len(training.photos))
    recipe = ["--epochs", 2, "--scenes", scenes, "--batch", BATCH, "--crop", CROP, "--size", "256x320"]
    app([*map(str, ["compare", out / "data", "mask-rcnn", "pointrend", "--out", out, *recipe])])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
