"""Fine-tunes Ultralytics' classifier on the examples of `benchmarks.teach`, and names the same pieces of `valid`.

python -m benchmarks.teach_peer $PICKLINE_DATA/stacked-belt [--minutes 10] [--seed 0]

The network is Ultralytics' `yolo11-cls-resnet18`, which starts from torchvision's ImageNet weights. They are fetched
through timm. The minutes are CPU time on one core, and the learning rate falls over them.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import yaml

from benchmarks.teach import PER_MATERIAL, found_in
from pickline.datasets.formats.read import read_dataset
from pickline.teaching.from_photos import labelled_pieces
from pickline.vision.examples import CLOSE_UP_SIZE
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline_train.networks.pretrained import pretrained

SIDE = 128
BATCH = 16
NETWORK = {
    "backbone": [[-1, 1, "TorchVision", [512, "resnet18", None, True, 2]]],
    "head": [[-1, 1, "Classify", ["nc"]]],
    "nc": 1000,
}


class CpuBudget:
    """A callback that lowers the learning rate with the CPU time used, and ends the training when that is spent."""

    def __init__(self, minutes: float) -> None:
        self._budget_s = 60 * minutes
        self._started_s = time.process_time()

    def __call__(self, trainer: Any) -> None:
        torch.set_num_threads(1)
        spent = min((time.process_time() - self._started_s) / self._budget_s, 1)
        factor = 1 - spent * (1 - trainer.args.lrf)
        trainer.scheduler.lr_lambdas = [lambda _: factor] * len(trainer.scheduler.lr_lambdas)
        if spent == 1:
            trainer.epochs = trainer.epoch + 1


def start_from_imagenet(trainer: Any) -> None:
    resnet = pretrained("resnet18.tv_in1k", num_classes=0)
    layers = [resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool]
    layers += [resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4]
    for model in (trainer.model, trainer.ema.ema):
        model.model[0].m.load_state_dict(torch.nn.Sequential(*layers).state_dict())


def write_examples(plant: Path, seed: int, folder: Path) -> None:
    """Ultralytics needs a `val` folder. It gets the examples again, and the last weights are used."""
    for piece in labelled_pieces(read_dataset(plant, "train"), PER_MATERIAL, seed):
        for split in ("train", "val"):
            path = folder / split / piece.material / f"{piece.id}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(piece.pictures[0])


def main(plant: Path, minutes: float, seed: int, folder: Path) -> None:
    from ultralytics import YOLO

    write_examples(plant, seed, folder / "examples")
    (folder / "resnet18-cls.yaml").write_text(yaml.safe_dump(NETWORK))
    peer = YOLO(folder / "resnet18-cls.yaml", task="classify")
    peer.add_callback("on_train_start", start_from_imagenet)
    peer.add_callback("on_train_epoch_start", CpuBudget(minutes))
    settings = {"imgsz": SIDE, "batch": BATCH, "nbs": BATCH, "epochs": 1000, "patience": 0, "flipud": 0.5}
    peer.train(data=folder / "examples", project=folder, val=False, save=False, plots=False, **settings)
    epochs = peer.trainer.epochs
    trained = YOLO(peer.trainer.last)
    detector = Runner(Model.load("detector"), threads=1)
    found = list(found_in(read_dataset(plant, "valid"), detector, CLOSE_UP_SIZE))
    right = 0
    for material, close_up in found:
        (result,) = trained.predict(close_up, imgsz=SIDE, verbose=False)
        right += result.names[result.probs.top1] == material
    print(f"{plant.name}, Ultralytics, {epochs} epochs: of {len(found)} found, {right / len(found):.1%} named right")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plant", type=Path)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.plant, arguments.minutes, arguments.seed, Path(scratch))
