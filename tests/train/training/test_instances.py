import re
import shutil

import cv2
import numpy as np
import pytest

from pickline.datasets.formats.read import read_dataset
from pickline.errors import PicklineError
from pickline_train.networks.architecture import Architecture
from pickline_train.request import TrainingOptions
from pickline_train.training.planning import plan_for
from tests.support.commands import json_of


def test_masks_grow_on_a_detector_and_come_out_of_its_export(drawn_photos, tmp_path):
    """With every label as the detector's one class, so that these few steps have only the masks to learn."""
    data = shutil.copytree(drawn_photos, tmp_path / "data")
    (data / "data.yaml").write_text("names: [piece]")
    for labels in data.glob("*/*.txt"):
        labels.write_text(re.sub(r"(?m)^\d ", "0 ", labels.read_text()))
    options = ["--init", "detector", "--epochs", 3, "--batch", 4, "--crop", 128, "--zoom", 0.6]
    (card,) = json_of("train", "instances", data, "--out", tmp_path / "run", *options)
    assert card["held_out"]["of_masks"]
    assert card["held_out"]["map50"] > 0.7
    (exported,) = json_of(
        "export", tmp_path / "run", "--data", data, "--out", tmp_path / "m.onnx", "--precision", "fp32"
    )
    assert exported["held_out"]["map50_95"] == pytest.approx(card["held_out"]["map50_95"], abs=0.01)
    photo = read_dataset(data, "valid").photos[0]
    findings = json_of("predict", photo.path, "--model", tmp_path / "m.onnx")
    found = sum(cv2.contourArea(np.float32(finding["outlines"][0])) for finding in findings)
    assert found == pytest.approx(sum(cv2.contourArea(np.float32(it.polygons[0])) for it in photo.labels), rel=0.3)


def test_labels_longer_than_a_box_can_be_are_refused_with_the_zoom_that_fits(drawn_photos):
    options = TrainingOptions(data=drawn_photos, epochs=1, zoom=20)
    with pytest.raises(PicklineError, match=r"--zoom \d"):
        plan_for(Architecture.named("fe-yolo-masks"), options)
