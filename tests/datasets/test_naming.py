from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

from pickline.datasets.formats.run_lengths import Masked
from pickline.datasets.labels import Label, Photo
from pickline.datasets.metrics.detection import measure
from pickline.datasets.metrics.naming import measure_names, wilson
from pickline.geometry import corners
from pickline.roc import area_under, roc
from pickline.vision.instances import PROTOTYPES, Instance
from pickline.vision.prototypes import Letterbox, PrototypeHead


def test_the_figures_of_five_pieces():
    said = [("a", [0.9, 0.1]), ("a", [0.6, 0.4]), ("a", [0.3, 0.7]), ("b", [0.2, 0.8]), ("lacking", [0.95, 0.05])]
    photos = [Photo(Path("p"), (9, 9), (Label(name, (0, 0, 9, 9)),)) for name, _ in said]
    result = measure_names(photos, [[(np.array(row), np.zeros(2))] for _, row in said], ["a", "b", "lacking"], 0.75)
    assert (result.accuracy, result.unknown, result.accuracy_when_sure) == (0.6, 0.4, 0.6667)
    assert result.by_material["a"].model_dump() == pytest.approx(
        {"pieces": 3, "precision": 2 / 3, "recall": 2 / 3, "f1": 2 / 3, "auc": 0.5}, abs=1e-4
    )
    assert (result.by_material["b"].f1, result.by_material["lacking"].recall) == (0.6667, 0)
    assert result.calibration_error == pytest.approx((0.4 + 0.7 + 0.2 + abs(1 - 1.85)) / 5)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=9), st.lists(st.integers(0, 4), min_size=1, max_size=9))
def test_auc_is_the_chance_that_a_positive_outscores_a_negative(positives, negatives):
    wins = np.mean([(high > low) + (high == low) / 2 for high in positives for low in negatives])
    is_positive = np.arange(len(positives + negatives)) < len(positives)
    assert area_under(*roc(is_positive, np.array(positives + negatives))) == pytest.approx(wins, abs=1e-4)


def test_wilsons_interval():
    assert wilson(81, 263) == (0.2553, 0.3662)
    assert wilson(20, 20) == (0.8389, 1)


@given(st.integers(0, 999), st.integers(0, 3), st.integers(0, 3))
def test_run_lengths_are_cocos_own(seed, x, y):
    whole = np.zeros((6, 8), np.uint8)
    whole[y:, x:] = np.random.default_rng(seed).random((6 - y, 8 - x)) < 0.8
    (encoded,) = Masked.of([Instance.of(0, 1, (0, 0), whole)], 1, (8, 6)).masks
    assert np.array_equal(coco_mask.decode(encoded), whole)
    assert coco_mask.iou([encoded], [coco_mask.encode(np.asfortranarray(whole))], [0]) == 1


def test_the_right_box_with_the_wrong_mask_is_a_miss():
    photo = Photo(Path("p"), (60, 50), (Label("a", (10, 10, 40, 40), (corners(10, 10, 40, 40),)),))
    for mask, expected in (
        (np.ones((30, 30), np.uint8), 1),
        (np.tri(30, dtype=np.uint8) * np.eye(30, dtype=np.uint8), 0),
    ):
        result = measure([photo], [Masked.of([Instance(0, 0.9, (10, 10), mask)], 1, photo.size)], ["a"], 0.5)
        assert (result.of_masks, result.map50_95, result.recall) == (True, expected, expected)


def test_a_mask_is_its_prototypes_within_its_box():
    anchors, prototypes = np.zeros((4 + 2 + PROTOTYPES, 126), np.float32), np.zeros((PROTOTYPES, 16, 24), np.float32)
    anchors[:, 7] = 40, 30, 30, 30, 0.1, 0.8, 0, 1, *[0] * 14
    prototypes[1] = -1
    prototypes[1, 5:9, 8:12] = prototypes[1, 5:9, 20:] = 1
    letterbox = Letterbox(original=(90, 60), resized=(90, 60), padded=(96, 64))
    (found,) = PrototypeHead().instances(np.append(anchors, prototypes), letterbox, 0.5)
    assert (found.material, found.box) == (1, (32, 20, 48, 36))
    assert found.zoomed(2).box == (64, 40, 96, 72)
