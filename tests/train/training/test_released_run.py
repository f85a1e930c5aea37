"""A run's folder as release 0.1.0 leaves it when it is stopped after the first of two epochs."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import torch

from pickline_train.checkpoints import load_state
from pickline_train.muon import Muon
from pickline_train.weights import Weights
from tests.support.commands import json_of

WEIGHTS = (Path(__file__).parents[2] / "released/detector.safetensors").resolve()
LABELS = "0 0.25 0.25 0.2 0.3\n1 0.7 0.3 0.25 0.2\n2 0.5 0.75 0.3 0.2\n"
PLAN = {
    "format": 1,
    "architecture": {
        "task": "detect",
        "base": "yolov8n",
        "faster": "backbone",
        "attention": "eca",
        "width": 0.5,
        "activation": "relu",
        "pruned": True,
        "backbone": None,
        "side": 224,
    },
    "epochs": 2,
    "scenes": 8,
    "batch": 8,
    "photo_side": 128,
    "zoom": None,
    "crop": 64,
    "photo_mm_per_px": None,
    "credit": "",
    "seed": 0,
    "init": str(WEIGHTS),
    "gflops": None,
    "latency_ms": None,
    "remember": False,
    "any_light": False,
    "distil": False,
    "clean_labels": False,
    "loss": "focal",
    "inputs": "5639b828f8df62e6",
}
"""`inputs` is that release's digest of these labels and weights."""


def write_photos(folder):
    (folder / "train").mkdir(parents=True)
    (folder / "data.yaml").write_text("names: [brick, concrete, tile]")
    for number in range(3):
        cv2.imwrite(str(folder / f"train/{number}.png"), np.full((128, 128, 3), 60 * number, np.uint8))
        (folder / f"train/{number}.txt").write_text(LABELS)
    return folder


def write_run(folder, data):
    folder.mkdir()
    (folder / "plan.json").write_text(json.dumps(PLAN | {"data": str(data)}))
    for name in ("start", "weights"):
        shutil.copy(WEIGHTS, folder / f"{name}.safetensors")
    network = Weights.load(WEIGHTS).network
    optimiser = Muon(network, 0.006).state_dict()
    for group in optimiser["param_groups"]:
        group["initial_lr"] = group["lr"]
    tensors = network.state_dict()
    state = {"epoch": 0, "best": 0.0, "network": tensors, "average": tensors, "updates": 2, "optimizer": optimiser}
    torch.save(state, folder / "resume.pt")


def test_it_resumes_with_its_second_epoch(tmp_path):
    data = write_photos(tmp_path / "data")
    write_run(tmp_path / "run", data)
    options = ["--init", WEIGHTS, "--epochs", 2, "--batch", 8, "--photo-side", 128, "--crop", 64]
    (card,) = json_of("train", "detector", data, "--out", tmp_path / "run", *options)
    assert card["materials"] == ["brick", "concrete", "tile"]
    state = load_state(tmp_path / "run")
    assert (state["epoch"], state["updates"]) == (1, 4)
