import json
import re
import shutil

import cv2
import numpy as np
import pytest
import torch

from pickline.datasets.formats.read import read_dataset
from pickline.errors import PicklineError
from pickline_train.compression.exporting import export_weights, graph_of
from pickline_train.data.scenes import Scenes
from pickline_train.networks.architecture import Architecture
from pickline_train.precision import placed
from pickline_train.training.planning import planned
from pickline_train.training.run import train
from pickline_train.training.start import starting_weights
from tests.support.peers import pickline


def test_masks_grow_on_a_detector_and_come_out_of_its_export(drawn_photos, tmp_path_factory, tmp_path):
    """With every label as the detector's one class, so that these few steps have only the masks to learn."""
    data = shutil.copytree(drawn_photos, tmp_path_factory.mktemp("pieces") / "data")
    (data / "data.yaml").write_text("names: [piece]")
    for labels in data.glob("*/*.txt"):
        labels.write_text(re.sub(r"(?m)^\d ", "0 ", labels.read_text()))
    options = {"init": "detector", "epochs": 3, "batch": 4, "crop": 128, "zoom": 0.6}
    _, card = train(tmp_path, "cpu", 1, {"task": "instances"}, data=data, **options)
    assert card.held_out.of_masks
    assert card.held_out.map50 > 0.7
    exported = export_weights(tmp_path, data, tmp_path / "m.onnx", precision="fp32")
    assert exported.held_out.map50_95 == pytest.approx(card.held_out.map50_95, abs=0.01)
    photo = read_dataset(data, "valid").photos[0]
    lines = pickline("predict", photo.path, "--model", tmp_path / "m.onnx", "--json").stdout.splitlines()
    found = sum(cv2.contourArea(np.float32(json.loads(line)["outlines"][0])) for line in lines)
    assert found == pytest.approx(sum(cv2.contourArea(np.float32(it.polygons[0])) for it in photo.labels), rel=0.3)


def test_mask_rcnn_learns_from_the_same_scenes_and_is_not_exported(drawn_photos):
    plan = planned(Architecture.named("mask-rcnn"), drawn_photos, epochs=1, crop=64, zoom=0.3)
    photos = read_dataset(drawn_photos, "valid")
    weights, scenes = starting_weights(plan, photos, 1), Scenes(photos, plan)
    batch, network = scenes.collate_fn([scenes[0]]), placed(weights.network.train(), torch.device("cpu"))
    assert batch["masks"].max() == len(batch["cls"]) > 0
    loss, parts = network(batch | {"img": batch["img"] / 255})
    loss.backward()
    assert parts["loss_mask"] > 0
    assert network.stock.backbone.body.layer2[0].conv1.weight.grad.abs().sum() > 0
    assert network.eval().stock.transform([torch.zeros(3, 64, 96)])[0].image_sizes == [(64, 96)]
    with pytest.raises(PicklineError, match="baseline"):
        graph_of(weights)


def test_compare_shows_a_second_split_beside_the_first(drawn_photos, tmp_path):
    shutil.copytree(drawn_photos, tmp_path / "random")
    (tmp_path / "random/valid/100.txt").write_text("")
    result = pickline("compare", drawn_photos, "detector", "--also", tmp_path / "random", "--out", tmp_path / "out")
    header, first, second = (line.split() for line in result.stdout.splitlines())
    assert [header[0], first[0], second[0]] == ["split", drawn_photos.name, "random"]
    assert float(first[2]) > float(second[2])


def test_photos_that_do_not_fit_in_memory_are_read_once_for_several_scenes(drawn_photos, monkeypatch):
    reads = []
    monkeypatch.setattr("pickline_train.data.scenes.MEMORY_BYTES", 3 * 3 * 1024 * 640)
    monkeypatch.setattr(
        "pickline_train.data.scenes.read_photo", lambda path: reads.append(path) or cv2.imread(str(path))
    )
    plan = planned(Architecture.named("fe-yolo-masks"), drawn_photos, epochs=1, crop=64)
    torch.manual_seed(0)
    scenes = Scenes(read_dataset(drawn_photos, "train"), plan)
    reads.clear()
    assert sum(len(scenes[index].labels()) for index in range(96)) > 40
    assert 3 < len(reads) < 24


def test_labels_longer_than_a_box_can_be_are_refused_with_the_zoom_that_fits(drawn_photos):
    with pytest.raises(PicklineError, match=r"--zoom \d"):
        planned(Architecture.named("fe-yolo-masks"), drawn_photos, epochs=1, zoom=20)
