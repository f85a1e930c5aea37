from pathlib import Path

import cv2
import numpy as np
import pytest

from pickline.errors import PicklineError
from pickline.geometry import ious
from pickline.models import SHIPPED
from pickline.vision.card import Card
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline_train.networks.architecture import Architecture
from pickline_train.weights import Weights
from tests.support.drawn import drawn_photo
from tests.support.networks import untrained


def test_weights_come_back_as_they_were_saved(tmp_path):
    card = Card(network="test", materials=("a", "b", "c"), photo_side=128, mm_per_px=None)
    weights = Weights(untrained(Architecture(width=0.25)), card)
    image = cv2.resize(drawn_photo(0)[0], (128, 80))
    weights.save(tmp_path / "w.safetensors")
    loaded = Weights.load(tmp_path / "w.safetensors")
    assert loaded.card == card
    assert np.array_equal(loaded.detect_photo(image, 1e-6).scores, weights.detect_photo(image, 1e-6).scores)


def test_a_run_that_is_named_like_a_shipped_model_is_not_taken_for_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("detector").mkdir()
    Path("detector/weights.safetensors").touch()
    with pytest.raises(PicklineError, match="both a shipped model and"):
        Weights.load("detector")


def test_the_shipped_int8_detector_is_its_shipped_float_weights():
    image = drawn_photo(3)[0]
    exact = Weights.load("detector").detect_photo(image)
    rough = Runner(Model.load("detector")).detect_photo(image)
    assert np.median(ious(exact.boxes, rough.boxes).max(axis=1)) > 0.97
    assert Model.load("detector").card.network.startswith("pruned fe-yolo")
    assert (SHIPPED / "detector.onnx").stat().st_size < 1_500_000


def test_the_shipped_int8_segmenter_is_its_shipped_float_weights():
    image = drawn_photo(3)[0]
    exact = Weights.load("segmenter").segment_photo(image)
    assert np.mean(exact == Runner(Model.load("segmenter")).segment_photo(image)) > 0.995
