"""Trains the peer: YOLO26n from scratch with Ultralytics' own recipe, on the photos that pickline learns from.

    python benchmarks/train_peer.py $PICKLINE_DATA/cyprus-belt runs/peer [yolov8n]

Run it again to resume.
"""

import functools
import sys
from pathlib import Path
from typing import Any

import cv2
import torch
import yaml

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset
from pickline.datasets.split import hold_out
from pickline.photos import read_photo
from pickline_train.comparison.peer import quiet_fonts
from pickline_train.cpu import use_cpu_fully
from pickline_train.precision import has_bf16, in_bf16

BELT_COLUMNS = {"cyprus-belt": (240, 752)}
"""Of another dataset, the whole photo is used, at the size at which pickline trains on it."""


def write_windows(dataset: Dataset, root: Path, split: str) -> None:
    """Saves the belt window of each photo, with its labels, in Ultralytics' format."""
    for kind in ("images", "labels"):
        (root / kind / split).mkdir(parents=True, exist_ok=True)
    for photo in dataset.photos:
        left, right = BELT_COLUMNS.get(photo.path.parents[1].name, (0, None))
        window = read_photo(photo.path)[:, left:right]
        height, width = window.shape[:2]
        rows = []
        for label in photo.labels:
            x0, y0, x1, y1 = label.box
            x0 = max(x0 - left, 0)
            x1 = min(x1 - left, width)
            box = (x0 + x1) / 2 / width, (y0 + y1) / 2 / height, (x1 - x0) / width, (y1 - y0) / height
            rows.append(" ".join(map(str, (dataset.materials.index(label.material), *box))))
        cv2.imwrite(str(root / "images" / split / f"{photo.path.stem}.png"), window)
        (root / "labels" / split / f"{photo.path.stem}.txt").write_text("\n".join(rows))


def speed_up(trainer: Any) -> None:
    use_cpu_fully(torch.get_num_threads())
    trainer.model.to(memory_format=torch.channels_last)
    # Mixed precision, as Ultralytics trains on a GPU. Its checkpoints hold a copy that was made before this.
    trainer.model.predict = functools.partial(in_bf16, trainer.model.predict, enabled=has_bf16(torch.device("cpu")))


def main(data: Path, out: Path, network: str = "yolo26n") -> None:
    from ultralytics import YOLO

    quiet_fonts()
    last = out / "train/weights/last.pt"
    peer = YOLO(last if last.exists() else f"{network}.yaml")
    peer.add_callback("on_train_start", speed_up)
    if last.exists():
        peer.train(resume=True)
        return
    learn, check = hold_out(read_dataset(data, "train"))
    write_windows(learn, out, "train")
    write_windows(check, out, "val")
    spec = {"path": str(out), "train": "images/train", "val": "images/val", "names": list(learn.materials)}
    (out / "data.yaml").write_text(yaml.safe_dump(spec))
    peer.train(
        data=out / "data.yaml",
        imgsz=384 if data.name in BELT_COLUMNS else 608,
        epochs=100,
        # By default it steps once in 64 photos, which leaves a set this small undertrained.
        batch=8,
        nbs=8,
        project=out,
        name="train",
        cache=True,
        plots=False,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), *sys.argv[3:])
