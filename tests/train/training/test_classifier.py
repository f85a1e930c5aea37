"""A classifier's whole way, on the twin's pieces: training, export, reports and use."""

import cv2
import numpy as np
import pytest

from pickline.errors import PicklineError
from pickline.geometry import bounds, close_up, warp
from pickline.vision.examples import Examples, TaughtPiece
from pickline.vision.model import Model
from pickline_train.request import Compute, NetworkChoice, TrainingOptions
from pickline_train.training.calibration import best_temperature, threshold_for, with_temperature
from pickline_train.training.lr_finder import SWEEP, cyclical_share, steepest
from pickline_train.training.run import train
from tests.support.commands import json_of, output_of
from tests.support.drawn import drawn_photo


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


def test_calibration_undoes_a_known_overconfidence():
    rng = np.random.default_rng(0)
    honest = rng.dirichlet([0.2] * 4, 4000)
    truth = (honest.cumsum(axis=1) < rng.random((4000, 1))).sum(axis=1)
    assert best_temperature(with_temperature(honest, 1 / 2), truth) == pytest.approx(2, rel=0.08)
    sure = honest.max(axis=1) >= threshold_for(honest, truth)
    assert np.mean((honest.argmax(axis=1) == truth)[sure]) > 0.97


def test_the_rate_is_where_the_loss_falls_fastest_and_then_cycles():
    losses = 2 - 1 / (1 + np.exp(-(np.arange(50) - 25) / 3)) + np.maximum(np.arange(50) - 40, 0)
    assert steepest(losses.tolist())[0] == SWEEP[25]
    assert [cyclical_share(done, 8) for done in (0, 1, 2, 4, 6)] == pytest.approx([0.1, 0.55, 1, 0.1, 1])


@pytest.fixture(scope="module")
def examples_file(folders, tmp_path_factory):
    """The same training pieces, as `pickline teach` keeps them."""
    examples = Examples(tmp_path_factory.mktemp("taught") / "examples.sqlite")
    examples.add([TaughtPiece.of(path.parent.name, [cv2.imread(str(path))]) for path in folders.glob("train/*/*")])
    return examples.path


def test_rwnet_trains_from_taught_examples_exports_reports_and_names(folders, examples_file, tmp_path, monkeypatch):
    # The whole range in fewer steps, which leaves the test's time for training.
    monkeypatch.setattr("pickline_train.training.lr_finder.SWEEP", SWEEP[::3])
    options = TrainingOptions(data=examples_file, epochs=2, scenes=4, batch=16)
    _, card = train(NetworkChoice("classify", "rwnet-18", side=32), options, tmp_path, Compute("cpu", 1))
    assert (card.network, card.input_size, card.materials) == ("rwnet-18", (32, 32), ("brick", "concrete", "tile"))
    assert SWEEP[0] < float((tmp_path / "learning-rate.txt").read_text()) < SWEEP[-1]
    again = train(NetworkChoice("classify", "rwnet-18", side=32), options, tmp_path, Compute("cpu", 1))[1]
    assert again == card, "the same examples resume the run"
    output_of("export", tmp_path, "--out", tmp_path / "m.onnx", "--precision", "fp32")
    (figures,) = json_of("evaluate", folders, "--model", tmp_path / "m.onnx", "--report", tmp_path / "report")
    assert figures["interval"][1] >= figures["accuracy"] > 0.7
    assert {file.stem for file in (tmp_path / "report").iterdir()} == {
        *("figures", "confusion", "mistakes", "roc", "calibration", "pca", "t-sne")
    }


def test_examples_train_no_detector_and_overwrite_no_users_folder(folders, examples_file, tmp_path):
    with pytest.raises(PicklineError, match="pickline train classifier"):
        output_of("train", "detector", examples_file, "--out", tmp_path)
    with pytest.raises(PicklineError, match="suits a classifier"):
        output_of("train", "detector", folders, "--out", tmp_path)
    (tmp_path / "examples/train").mkdir(parents=True)
    (tmp_path / "examples/train/_annotations.coco.json").write_text("the user's own")
    with pytest.raises(PicklineError, match="which is in use"):
        output_of("train", "classifier", examples_file, "--out", tmp_path)
    assert (tmp_path / "examples/train/_annotations.coco.json").read_text() == "the user's own"


def test_a_distilled_one_names_labelled_boxes_too_and_leaves_its_teacher_behind(
    folders, painted_photos, tmp_path, monkeypatch
):
    # DINOv2 takes a picture of any number of cells, and its time goes by them.
    monkeypatch.setattr("pickline_train.training.feature_distillation.CELLS", 6)
    network = NetworkChoice("classify", "mobilenetv4_conv_small.e2400_r224_in1k", side=64)
    train(network, TrainingOptions(data=folders, epochs=3, scenes=3, batch=8, distil=True), tmp_path, Compute("cpu", 1))
    assert not (tmp_path / "teacher.npy").exists()
    output_of("export", tmp_path, "--data", folders, "--out", tmp_path / "m.onnx", "--precision", "fp32")
    assert json_of("evaluate", painted_photos, "--model", tmp_path / "m.onnx")[0]["accuracy"] > 0.7


def test_the_shipped_classifier_names_recyclables_and_doubts_when_asked_to(real_data):
    (figures,) = json_of("evaluate", real_data / "trashnet", "--model", "classifier")
    assert figures["accuracy"] > 0.96
    assert figures["calibration_error"] < 0.05
    assert "MIT" in Model.load("classifier").card.training_data[0].credit
    photo = min((real_data / "trashnet/valid/cardboard").iterdir())
    for options, name in (([], "cardboard"), (["--min-score", 1], "unknown")):
        (finding,) = json_of("predict", photo, "--model", "classifier", *options)
        assert (finding["material"], "box" in finding) == (name, False)
