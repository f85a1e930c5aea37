"""The shipped float weights, and the commands that start from them."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from pickline.datasets.formats.read import read_dataset
from pickline.geometry import ious
from pickline.models import SHIPPED
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline_train.data.label_cleaning import doubtful_labels, relabelled
from pickline_train.weights import Weights
from tests.support.drawn import drawn_photo
from tests.support.peers import pickline

RELEASED = Path(__file__).parent.parent / "released"
"""The weights of release 0.1.0, whose classes are materials."""
BRIEFLY = ["--epochs", 1, "--batch", 8, "--crop", 128, "--json"]


def result_of(*arguments):
    result = pickline(*arguments)
    assert result.returncode == 0, result.stderr[-2000:]
    return json.loads(result.stdout)


def test_the_shipped_int8_files_are_the_shipped_float_weights():
    image = drawn_photo(3)[0]
    exact, rough = (model.detect_photo(image) for model in (Weights.load("detector"), Runner(Model.load("detector"))))
    assert np.median(ious(exact.boxes, rough.boxes).max(axis=1)) > 0.97
    exact, rough = (
        model.segment_photo(image) for model in (Weights.load("segmenter"), Runner(Model.load("segmenter")))
    )
    assert np.mean(exact == rough) > 0.995
    assert Model.load("detector").card.network.startswith("pruned fe-yolo")
    assert (SHIPPED / "detector.onnx").stat().st_size < 1_500_000


def test_pruning_again_to_a_budget_of_flops_trains_and_exports(drawn_photos, tmp_path):
    card = result_of("prune", "detector", "--data", drawn_photos, "--gflops", 1.7, "--out", tmp_path, *BRIEFLY)
    assert card["gflops"] <= 1.7 < Model.load("detector").card.gflops
    assert (card["materials"], card["smallest_px"]) == (["piece"], Model.load("detector").card.smallest_px)
    assert card["held_out"]["map50"] > 0.8
    assert "CC BY 4.0" in card["training_data"][0]["credit"], "the credit follows the weights"
    exported = result_of(
        "export", tmp_path, "--data", drawn_photos, "--out", tmp_path / "m.onnx", "--precision", "fp32", "--json"
    )
    assert exported["held_out"]["map50"] == pytest.approx(card["held_out"]["map50"], abs=0.01)


def test_a_latency_budget_is_measured(drawn_photos, tmp_path):
    card = result_of("prune", "detector", "--data", drawn_photos, "--latency-ms", 10_000, "--out", tmp_path, *BRIEFLY)
    assert card["gflops"] == Model.load("detector").card.gflops, "it is within the budget as it is"


def test_fine_tuning_keeps_the_known_materials_beside_a_new_one(drawn_photos, tmp_path):
    first = RELEASED / "detector.safetensors"
    for split in ("train", "valid"):
        (tmp_path / "data" / split).mkdir(parents=True)
        for file in (drawn_photos / split).iterdir():
            (tmp_path / "data" / split / file.name).write_bytes(file.read_bytes())
    (tmp_path / "data/data.yaml").write_text("names: [Brick, concrete, asphalt]")
    card = result_of("train", "detector", tmp_path / "data", "--init", first, "--out", tmp_path / "run", *BRIEFLY)
    assert card["materials"] == ["asphalt", "Brick", "concrete"]
    assert min(card["held_out"]["by_material"][name]["map50"] for name in ("Brick", "concrete")) > 0.8


@pytest.mark.parametrize(
    ("init", "loss", "least"), [(RELEASED / "segmenter.safetensors", "focal", 0.8), ("detector", "weighted", 0.25)]
)
def test_a_segmenter_trains_from_a_segmenter_or_a_detector(drawn_photos, tmp_path, init, loss, least):
    card = result_of(
        "train", "segmenter", drawn_photos, "--init", init, "--loss", loss, "--out", tmp_path, *BRIEFLY, "--epochs", 3
    )
    assert (card["task"], card["held_out"]["photos"]) == ("segment", 2)
    assert card["held_out"]["miou"] > least


def test_compare_trains_loads_and_times_side_by_side(drawn_photos, tmp_path):
    small = ["--width", 0.25, "--epochs", 1, "--crop", 64, "--photo-side", 128, "--size", "160x160", "--seeds", 2]
    trained, loaded = result_of("compare", drawn_photos, "f-yolo", "detector", "--out", tmp_path, *small, "--json")
    assert [len(row["accuracy"]["mAP50"]["seeds"]) for row in (trained, loaded)] == [2, 1]
    assert loaded["accuracy"]["mAP50"]["mean"] > 0.9 > trained["accuracy"]["mAP50"]["mean"]
    assert min(row[key] for row in (trained, loaded) for key in ("ms", "parameters", "gflops")) > 0
    assert cv2.imread(str(tmp_path / "compare.png")).std() > 0


def test_compare_gives_the_spread_over_the_users_groups(drawn_photos, tmp_path):
    first, second = sorted(path.name for path in (drawn_photos / "valid").glob("*.jpg"))
    (tmp_path / "groups.csv").write_text(f"Photo;Light\n{first};Dim\n{second};bright\n")
    grouping = ["--groups", tmp_path / "groups.csv", "--group-by", "light"]
    (row,) = result_of("compare", drawn_photos, "segmenter", *grouping, "--out", tmp_path, "--json")
    assert row["spread"] == pytest.approx(abs(row["groups"]["dim"] - row["groups"]["bright"]) / 2, abs=1e-4)
    assert min(row["groups"].values()) > 0.5


@pytest.mark.parametrize(("model", "extra"), [("detector", ["precision-recall.png"]), ("segmenter", [])])
def test_evaluate_writes_its_report(drawn_photos, tmp_path, model, extra):
    result = result_of("evaluate", drawn_photos, "--model", model, "--report", tmp_path, "--json")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["confusion.png", "figures.json", "mistakes.png", *extra]
    assert json.loads((tmp_path / "figures.json").read_text()).items() <= result.items()


def test_the_teacher_renames_a_wrong_label_and_no_right_one(drawn_photos):
    right = read_dataset(drawn_photos, "train")
    photo, label = next((p, label) for p in right.photos for label in p.labels if label.material == "brick")
    wrong = relabelled(right, [{"photo": str(photo.path), "box": label.box, "model_labelled": "tile"}])
    assert doubtful_labels(wrong) == [
        {"photo": str(photo.path), "box": list(label.box), "labelled": "tile", "model_labelled": "brick"}
    ]
