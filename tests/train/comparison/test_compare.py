import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from pickline.vision.card import Card
from pickline_train.comparison.ranking import recommended
from tests.support.commands import json_of, output_of


def test_compare_trains_loads_and_times_side_by_side(drawn_photos, tmp_path):
    small = ["--width", 0.25, "--epochs", 1, "--crop", 64, "--photo-side", 128, "--size", "160x160", "--seeds", 2]
    ((trained, loaded),) = json_of("compare", drawn_photos, "f-yolo", "detector", "--out", tmp_path, *small)
    assert [len(row["accuracy"]["mAP50"]["seeds"]) for row in (trained, loaded)] == [2, 1]
    assert loaded["accuracy"]["mAP50"]["mean"] > 0.9 > trained["accuracy"]["mAP50"]["mean"]
    assert min(row[key] for row in (trained, loaded) for key in ("ms", "parameters", "gflops")) > 0
    assert cv2.imread(str(tmp_path / "compare.png")).std() > 0


def test_compare_gives_the_spread_over_the_users_groups(drawn_photos, tmp_path):
    first, second = sorted(path.name for path in (drawn_photos / "valid").glob("*.jpg"))
    (tmp_path / "groups.csv").write_text(f"Photo;Light\n{first};Dim\n{second};bright\n")
    grouping = ["--groups", tmp_path / "groups.csv", "--group-by", "light"]
    ((row,),) = json_of("compare", drawn_photos, "segmenter", *grouping, "--out", tmp_path)
    assert row["spread"] == pytest.approx(abs(row["groups"]["dim"] - row["groups"]["bright"]) / 2, abs=1e-4)
    assert min(row["groups"].values()) > 0.5


def test_compare_shows_a_second_split_beside_the_first(drawn_photos, tmp_path):
    shutil.copytree(drawn_photos, tmp_path / "random")
    (tmp_path / "random/valid/100.txt").write_text("")
    options = ["--also", tmp_path / "random", "--out", tmp_path / "out", "--size", "160x160"]
    header, first, second = (
        line.split() for line in output_of("compare", drawn_photos, "detector", *options).splitlines()
    )
    assert [header[0], first[0], second[0]] == ["split", drawn_photos.name, "random"]
    assert float(first[2]) > float(second[2])


def test_compare_measures_the_segmenter_that_is_given_only_words(drawn_photos, tmp_path, monkeypatch):
    """With a stand-in that marks nothing, since the real one takes seconds for a photo."""

    def words_segmenter(materials):
        card = Card(task="segment", network="", materials=materials, photo_side=64, mm_per_px=None, parameters=10**8)
        return SimpleNamespace(card=card, segment_photo=lambda image: np.zeros(image.shape[:2], np.uint8))

    monkeypatch.setattr("pickline_train.labelling.segmenter.words_segmenter", words_segmenter)
    header, row = output_of("compare", drawn_photos, "sam-siglip", "--out", tmp_path).splitlines()
    assert header.split()[:3] == ["model", "mIoU", "ms"]
    assert 0.15 < float(row.split()[1]) < 0.25, "the background alone is right, of four classes"
    assert row.split()[-3:] == ["torch", "fp32", "100.000"]


def test_each_priority_has_its_model_and_a_steadily_wrong_one_has_none():
    figures = {"beit": (0.583, 204, 0.088), "psanet": (0.581, 15.3, 0.079), "fastfcn": (0.565, 12.9, 0.074)}
    figures |= {"san": (0.557, 30, 0.046), "zero-shot": (0.102, 5, 0.015)}
    rows = [
        {"model": name, "accuracy": {"mIoU": {"mean": miou}}, "ms": ms, "spread": spread}
        for name, (miou, ms, spread) in figures.items()
    ]
    assert recommended(rows, (64, 64)) == {
        "balanced": "psanet",
        "accuracy": "beit",
        "speed": "fastfcn",
        "robustness": "san",
    }
