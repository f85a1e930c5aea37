"""Find first, name second, on photos: `predict`, `evaluate` and the Python API."""

import shlex

import cv2
import numpy as np
import pytest
from PIL import Image

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.errors import PicklineError
from pickline.models import SHIPPED
from pickline.vision.findings import findings_in
from pickline.vision.model import Model
from pickline.vision.naming import Namer
from pickline.vision.runner import Runner
from tests.support.colour_models import BLUE, GREEN, PURPLE, RED, YELLOW, photo_of, write_labelled
from tests.support.commands import json_of, output_of
from tests.support.peers import pickline

pytestmark = pytest.mark.usefixtures("colour_models")


def runner(name):
    return Runner(Model.load(name))


def left_to_right(findings):
    return sorted(findings, key=lambda finding: finding["box"][0])


@pytest.fixture
def photo(tmp_path):
    cv2.imwrite(str(tmp_path / "belt.png"), photo_of([RED, GREEN, YELLOW, PURPLE])[0])
    return tmp_path / "belt.png"


@pytest.fixture
def labelled(tmp_path):
    """The tile's label is wrong, and the model lacks wood."""
    return write_labelled(tmp_path / "labelled", {"Brick": RED, "concrete": GREEN, "tile": RED, "wood": PURPLE})


@pytest.mark.parametrize("model", ["detector", "segmenter"])
def test_a_piece_is_named_unless_it_is_like_a_counter_example_or_like_nothing(model):
    image, boxes = photo_of([RED, GREEN, YELLOW, PURPLE])
    findings = left_to_right(findings_in(image, runner(model), None))
    assert [each["material"] for each in findings] == ["brick", "concrete", "unknown", "unknown"]
    assert [each["score"] for each in findings] == pytest.approx([1, 1, 0, 0], abs=0.01)
    assert np.array([each["box"] for each in findings]) == pytest.approx(np.array(boxes), abs=2)


def test_the_close_up_is_cut_from_the_photo_at_its_full_resolution(monkeypatch):
    image = np.full((320, 640, 3), 44, np.uint8)
    image[100:126, 100:126] = RED
    image[100:126:2, 100:126, 2] += 40
    namer = Namer(runner("embedder"))
    close_ups = []
    monkeypatch.setattr(namer, "name", lambda close_up: close_ups.append(close_up) or ("brick", 1))
    assert len(list(findings_in(image, runner("detector"), None, namer))) == 1
    assert np.ptp(close_ups[0][8:24, 16, 2]) > 20


def test_a_seam_parts_two_touching_pieces_and_is_no_finding():
    image = np.full((160, 320, 3), 44, np.uint8)
    image[50:110, 60:120], image[50:110, 120:124], image[50:110, 124:184] = RED, 255, BLUE
    findings = left_to_right(findings_in(image, runner("segmenter"), None))
    assert [each["material"] for each in findings] == ["brick", "tile"]


def test_min_score_is_the_detectors_threshold(photo):
    assert len(json_of("predict", photo, "--min-score", 0.85)) == 4
    assert json_of("predict", photo, "--min-score", 0.95) == []


def test_a_box_under_the_detectors_own_threshold_ranks_after_the_pieces():
    detector = runner("detector")
    detector.card = detector.card.model_copy(update={"min_score": 0.95})
    (finding,) = findings_in(photo_of([RED])[0], detector, 0.5)
    assert (finding["material"], finding["score"]) == ("brick", 0.9)


def test_an_embedder_names_a_whole_photo(tmp_path):
    cv2.imwrite(str(tmp_path / "piece.png"), np.full((50, 70, 3), BLUE, np.uint8))
    (finding,) = json_of("predict", tmp_path / "piece.png", "--model", "embedder")
    assert (finding["material"], list(finding["scores"])) == ("tile", ["brick", "concrete", "tile"])


def test_examples_are_refused_with_a_model_that_would_ignore_them(photo):
    with pytest.raises(PicklineError, match="names its materials itself, so --examples would change nothing"):
        output_of("predict", photo, "--model", SHIPPED / "classifier.onnx", "--examples", "wood.sqlite")


def test_saved_photos_overwrite_no_input_and_no_other_output(photo, tmp_path):
    other = tmp_path / "other/belt.png"
    other.parent.mkdir()
    cv2.imwrite(str(other), photo_of([BLUE])[0])
    before = photo.read_bytes()
    output_of("predict", photo, other, "--save", tmp_path)
    assert photo.read_bytes() == before
    for name, original in (("belt-2.png", photo), ("belt-3.png", other)):
        changed = (cv2.imread(str(tmp_path / name)) != cv2.imread(str(original))).any(axis=2)
        assert changed[120:180, 38:42].any(axis=1).all(), "the first block's edge is drawn"
        assert changed.mean() < 0.1


@pytest.mark.parametrize("command", ["predict", "run", "doctor"])
@pytest.mark.parametrize("name", ["my belt.MP4", "belt.gif"])
def test_a_video_in_the_wrong_place_points_to_try(command, name, tmp_path):
    frames = [Image.new("RGB", (64, 64), colour) for colour in (RED, BLUE)]
    frames[0].save(tmp_path / name, "GIF", save_all=True, append_images=frames[1:])
    result = pickline(command, name, cwd=tmp_path)
    assert result.returncode == 1
    assert f"pickline try {shlex.quote(name)}" in result.stdout + result.stderr


def test_evaluate_gives_the_shares_found_and_named_right_wrong_and_unknown(labelled):
    (result,) = json_of("evaluate", labelled)
    found = result["findings"]
    assert (found["found"], found["findings_per_label"]) == (1, 1)
    assert (found["named_right"], found["named_wrong"], found["unknown"]) == (0.5, 0.25, 0.25)
    assert found["by_material"]["tile"]["names"] == {"brick": 3}
    recalls = {name: each["recall"] for name, each in result["by_material"].items()}
    assert recalls == {"brick": 1, "concrete": 1, "tile": 0, "wood": 0}
    assert result["precision"] == pytest.approx(2 / 3, abs=0.001), "an unknown piece is no wrong claim"
    assert "Findings a label: 1.00" in output_of("evaluate", labelled)


def test_evaluate_takes_a_dataset_with_none_of_the_models_materials(tmp_path):
    (result,) = json_of("evaluate", write_labelled(tmp_path / "other", {"foam": YELLOW, "jug": RED}))
    assert (result["findings"]["found"], result["findings"]["names"]) == (1, {"unknown": 3, "brick": 3})


def test_evaluate_gives_a_segmenters_pixels_their_regions_names(labelled):
    (result,) = json_of("evaluate", labelled, "--model", "segmenter")
    expected = {"background": 1, "brick": 0.5, "concrete": 1, "tile": 0, "wood": 0}
    assert result["iou_by_class"] == pytest.approx(expected, abs=0.03)


def test_a_bare_class_agnostic_model_is_measured_with_every_label_as_a_piece(labelled):
    dataset = read_dataset(labelled, "valid")
    boxes, masks = (Evaluation.of(runner(name), dataset).accuracy() for name in ("detector", "segmenter"))
    assert (list(boxes.by_material), boxes.recall, boxes.precision) == (["piece"], 1, 1)
    assert masks.iou_by_class == pytest.approx({"background": 1, "piece": 1}, abs=0.03)


def test_an_embedder_is_measured_on_the_labelled_boxes(labelled):
    accuracy = Evaluation.of(runner("embedder"), read_dataset(labelled, "valid")).accuracy()
    assert (accuracy.pieces, accuracy.accuracy, accuracy.unknown) == (12, 0.5, 0.25)
