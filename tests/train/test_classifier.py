"""A classifier's whole way, on the twin's pieces: training, export, reports and use."""

import json

import cv2
import numpy as np
import pytest
import torch
from torch.nn import functional

from pickline.datasets.formats.read import read_dataset
from pickline.errors import PicklineError
from pickline.geometry import bounds, close_up, warp
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline_train.compression.exporting import export_weights
from pickline_train.data import views
from pickline_train.networks.architecture import Architecture
from pickline_train.training.classifier_trainer import best_temperature, cooled, threshold_for
from pickline_train.training.lr_finder import SWEEP, cyclical_share, steepest
from pickline_train.training.plan import Plan
from pickline_train.training.run import train
from tests.support.drawn import drawn_photo
from tests.support.peers import pickline


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("folders")
    for seed, split in enumerate(["train"] * 3 + ["valid"]):
        image, pieces = drawn_photo(seed, painted=True)
        for number, (material, outline) in enumerate(pieces):
            (root / split / material).mkdir(parents=True, exist_ok=True)
            piece = warp(image, close_up(bounds(outline), (80, 60)), (80, 60))
            cv2.imwrite(str(root / split / material / f"{seed}-{number}.png"), piece)
    return root


def test_rwnet_trains_exports_reports_and_names(folders, tmp_path, monkeypatch):
    # The whole range in fewer steps, which leaves the test's time for training.
    monkeypatch.setattr("pickline_train.training.lr_finder.SWEEP", SWEEP[::2])
    network = {"task": "classify", "name": "rwnet-18", "side": 32}
    _, card = train(tmp_path, "cpu", 1, network, data=folders, epochs=2, scenes=5, batch=8)
    assert (card.network, card.input_size) == ("rwnet-18", (32, 32))
    assert SWEEP[0] < float((tmp_path / "learning-rate.txt").read_text()) < SWEEP[-1]
    export_weights(tmp_path, None, tmp_path / "m.onnx", precision="fp32")
    result = pickline("evaluate", folders, "--model", tmp_path / "m.onnx", "--report", tmp_path / "report", "--json")
    figures = json.loads(result.stdout)
    assert figures["interval"][1] >= figures["accuracy"] > 0.7
    assert {file.stem for file in (tmp_path / "report").iterdir()} == {
        *("figures", "confusion", "mistakes", "roc", "calibration", "pca", "t-sne")
    }


def test_a_pupil_names_labelled_boxes_too_and_leaves_its_teacher_behind(folders, painted_photos, tmp_path):
    network = {"task": "classify", "name": "mobilenetv4_conv_small.e2400_r224_in1k", "side": 64}
    train(tmp_path, "cpu", 1, network, data=folders, epochs=3, scenes=3, batch=8, distil=True)
    assert not (tmp_path / "teacher.npy").exists()
    export_weights(tmp_path, folders, tmp_path / "m.onnx", precision="fp32")
    boxed = pickline("evaluate", painted_photos, "--model", tmp_path / "m.onnx", "--json")
    assert json.loads(boxed.stdout)["accuracy"] > 0.7


def test_the_teachers_map_turns_with_the_view(folders, monkeypatch):
    monkeypatch.setattr(views, "vary_light", lambda rng, image: image)
    torch.manual_seed(0)
    own = views.AugmentedViews(
        read_dataset(folders, "valid"), Plan(data=folders, architecture=Architecture(side=64), epochs=1, distil=True)
    )
    batch = own.collate_fn([own[index] for index in range(8)])
    sources = torch.from_numpy(np.stack([own.picture(index)[..., ::-1] for index in range(8)])).permute(0, 3, 1, 2)
    grid = functional.affine_grid(batch["source"], [8, 3, 64, 64], align_corners=False)
    turned = functional.grid_sample(sources.float(), grid, padding_mode="border", align_corners=False)
    assert (turned - batch["img"]).abs().mean() < 1


def test_calibration_undoes_a_known_overconfidence():
    rng = np.random.default_rng(0)
    honest = rng.dirichlet([0.2] * 4, 4000)
    truth = (honest.cumsum(axis=1) < rng.random((4000, 1))).sum(axis=1)
    assert best_temperature(cooled(honest, 1 / 2), truth) == pytest.approx(2, rel=0.08)
    sure = honest.max(axis=1) >= threshold_for(honest, truth)
    assert np.mean((honest.argmax(axis=1) == truth)[sure]) > 0.97


def test_the_rate_is_where_the_loss_falls_fastest_and_then_cycles():
    losses = 2 - 1 / (1 + np.exp(-(np.arange(50) - 25) / 3)) + np.maximum(np.arange(50) - 40, 0)
    assert steepest(losses.tolist())[0] == SWEEP[25]
    assert [cyclical_share(done, 8) for done in (0, 1, 2, 4, 6)] == pytest.approx([0.1, 0.55, 1, 0.1, 1])


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ({"task": "detect"}, "suits a classifier"),
        ({"task": "classify", "name": "hf-hub:someone/model"}, "timm cannot build"),
        ({"task": "instances", "name": "pointrend"}, "Choose from fe-yolo-masks, mask-rcnn"),
    ],
)
def test_what_cannot_train_says_why(folders, tmp_path, network, message):
    with pytest.raises(PicklineError, match=message):
        train(tmp_path, "cpu", 1, network, data=folders, epochs=1)


def test_the_shipped_classifier_names_recyclables_and_doubts_when_asked_to(real_data):
    figures = json.loads(pickline("evaluate", real_data / "trashnet", "--model", "classifier", "--json").stdout)
    assert figures["accuracy"] > 0.96
    assert figures["calibration_error"] < 0.05
    assert "MIT" in Runner(Model.load("classifier")).card.training_data[0].credit
    photo = min((real_data / "trashnet/valid/cardboard").iterdir())
    for options, name in (([], "cardboard"), (["--min-score", 1], "unknown")):
        finding = json.loads(pickline("predict", photo, "--model", "classifier", "--json", *options).stdout)
        assert (finding["material"], "box" in finding) == (name, False)
