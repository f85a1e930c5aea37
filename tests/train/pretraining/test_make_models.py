"""`make models` from end to end, at a few steps a stage, on drawn pictures."""

import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.models import SHIPPED
from pickline.vision.model import Model
from pickline.vision.naming import Namer
from pickline.vision.runner import Runner
from pickline_train.pretraining.__main__ import app as pretraining
from tests.support.commands import output_of
from tests.support.sources import write_sources

BRIEFLY = {
    "UNPRUNED": "2 --batch 2",
    "PRUNING": "2.05 --batch 2",
    "DETECTOR": "2 --batch 2",
    "SEGMENTER": "2 --batch 2",
    "EMBEDDER": "30 --batch 16 --drawn 40",
    "MATERIALS": "brick concrete tile",
    "EXAMPLES": "--pictures 400",
    "CLASSIFIER": "--epochs 1 --side 32 --batch 8",
}
RECORDER = '#!/bin/sh\n(IFS="\t"; echo "$*") >> "$(dirname "$0")/commands"\n'


def write_trashnet(data):
    """Discs on a white board. All but one have been cut out already, since SAM takes seconds for each."""
    for material, colour in (("glass", (40, 140, 40)), ("plastic", (160, 60, 40))):
        (data / "trashnet/train" / material).mkdir(parents=True)
        for number in range(1, 7):
            photo = cv2.circle(np.full((192, 256, 3), 235, np.uint8), (128, 96), 40 + 5 * number, colour, -1)
            cv2.imwrite(str(data / f"trashnet/train/{material}/{number}.jpg"), photo)
            if number > 1:
                shutil.copy(data / f"items/{material}/1.webp", data / f"items/{material}/{number}.webp")
    (data / "items/glass/1.webp").unlink()


def commands_of_make(variables, tools):
    """make runs with stand-ins for python and pickline that note their arguments, so that torch is imported once."""
    tools.mkdir()
    for name in ("python", "pickline"):
        (tools / name).write_text(RECORDER)
        (tools / name).chmod(0o755)
    settings = [f"{name}={value}" for name, value in (variables | {"BIN": tools}).items()]
    subprocess.run(["make", "--assume-old=.venv/dev", "models", *settings], cwd=Path(__file__).parents[3], check=True)
    return [line.split("\t") for line in (tools / "commands").read_text().splitlines()]


def test_it_makes_every_shipped_file(drawn_photos, tmp_path, monkeypatch):
    # Two held-out photos are too few to hold a barely trained network to one point.
    monkeypatch.setattr("pickline_export.export.MOST_LOST", 1)
    monkeypatch.setattr("pickline_train.pretraining.shipping.CALIBRATION_PICTURES", 8)
    monkeypatch.setattr("pickline_train.training.feature_distillation.CELLS", 6)
    data, items = write_sources(tmp_path, drawn_photos)
    write_trashnet(data)
    models = tmp_path / "models"
    for arguments in commands_of_make(BRIEFLY | {"DATA": data, "RUNS": data, "MODELS": models}, tmp_path / "bin"):
        if arguments[:2] == ["-m", "pickline_train.pretraining"]:
            result = CliRunner().invoke(pretraining, arguments[2:], catch_exceptions=False)
            assert result.exit_code == 0, result.output
        else:
            output_of(*arguments)

    shipped = {path.relative_to(SHIPPED) for path in SHIPPED.rglob("*") if path.suffix in (".onnx", ".safetensors")}
    assert {path.relative_to(models) for path in models.rglob("*.*")} == shipped
    disc = cv2.imread(str(items / "glass/1.webp"), cv2.IMREAD_UNCHANGED)
    assert np.mean(disc[..., 3] > 0) == pytest.approx(np.pi / 4, abs=0.05)
    detector, segmenter, embedder = (
        Runner(Model.load(models / f"{name}.onnx")) for name in ("detector", "segmenter", "embedder")
    )
    assert detector.card.network.startswith("pruned fe-yolo")
    assert detector.card.gflops <= 2.05
    assert (detector.card.class_agnostic, segmenter.card.class_agnostic) == (True, True)
    assert segmenter.run(np.zeros((64, 96, 3), np.uint8)).shape == (3, 16, 24)
    assert [each.name for each in segmenter.card.training_data] == ["cyprus-belt", "trashnet", "textures"]
    assert list(embedder.card.examples.counts) == ["brick", "concrete", "tile", "unknown"]
    assert Namer(embedder).materials == ("brick", "concrete", "tile")
    assert Evaluation.of(embedder, read_dataset(drawn_photos, "valid")).accuracy().accuracy > 0.7
    assert Model.load(models / "classifier.onnx").card.training_data[0].credit.startswith("MIT. TrashNet")
