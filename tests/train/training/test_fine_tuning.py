"""Runs that start from the shipped float weights, or from those of release 0.1.0."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from pickline.vision.model import Model
from tests.support.commands import json_of

RELEASED = Path(__file__).parents[2] / "released"
"""The weights of release 0.1.0, whose classes are materials."""
BRIEFLY = ["--epochs", 1, "--batch", 8, "--crop", 128]


def test_pruning_again_to_a_budget_of_flops_trains_and_exports(drawn_photos, tmp_path):
    (card,) = json_of("prune", "detector", "--data", drawn_photos, "--gflops", 1.7, "--out", tmp_path, *BRIEFLY)
    assert card["gflops"] <= 1.7 < Model.load("detector").card.gflops
    assert (card["materials"], card["smallest_px"]) == (["piece"], Model.load("detector").card.smallest_px)
    assert card["held_out"]["map50"] > 0.8
    assert "CC BY 4.0" in card["training_data"][0]["credit"], "the credit follows the weights"
    (exported,) = json_of(
        "export", tmp_path, "--data", drawn_photos, "--out", tmp_path / "m.onnx", "--precision", "fp32"
    )
    assert exported["held_out"]["map50"] == pytest.approx(card["held_out"]["map50"], abs=0.01)


def test_fine_tuning_keeps_the_known_materials_beside_a_new_one(drawn_photos, tmp_path):
    first = RELEASED / "detector.safetensors"
    shutil.copytree(drawn_photos, tmp_path / "data")
    (tmp_path / "data/data.yaml").write_text("names: [Brick, concrete, asphalt]")
    (card,) = json_of("train", "detector", tmp_path / "data", "--init", first, "--out", tmp_path / "run", *BRIEFLY)
    assert card["materials"] == ["asphalt", "Brick", "concrete"]
    assert min(card["held_out"]["by_material"][name]["map50"] for name in ("Brick", "concrete")) > 0.8


@pytest.mark.parametrize(
    ("init", "loss", "least"), [(RELEASED / "segmenter.safetensors", "focal", 0.8), ("detector", "weighted", 0.25)]
)
def test_a_segmenter_trains_from_a_segmenter_or_a_detector(drawn_photos, tmp_path, init, loss, least):
    (card,) = json_of(
        "train", "segmenter", drawn_photos, "--init", init, "--loss", loss, "--out", tmp_path, *BRIEFLY, "--epochs", 3
    )
    assert (card["task"], card["held_out"]["photos"]) == ("segment", 2)
    assert card["held_out"]["miou"] > least


def test_a_latency_budget_is_met_by_timing_the_int8_export(drawn_photos, tmp_path, monkeypatch):
    """On a clock by which a run of a network takes a millisecond for each 100 kB of its file."""
    clock = SimpleNamespace(now_s=0.0)
    clock.perf_counter = lambda: clock.now_s
    timed_ms = []

    class ClockedRunner:
        def __init__(self, model, runtime, threads):
            self.model = model
            self.card = model.card
            self.runtime = runtime

        def network_for(self, shape):
            assert (self.card.precision, shape) == ("int8", (1, 320, 384, 3))
            timed_ms.append(len(self.model.onnx) / 1e5)

            def run(tensor):
                clock.now_s += timed_ms[-1] / 1000

            return run

    monkeypatch.setattr("pickline_train.compression.latency.time", clock)
    monkeypatch.setattr("pickline_train.compression.latency.Runner", ClockedRunner)
    shipped = Model.load("detector")
    budget_ms = round(0.98 * len(shipped.onnx) / 1e5, 2)
    options = ["--epochs", 1, "--batch", 8, "--crop", 64]
    (card,) = json_of(
        "prune", "detector", "--data", drawn_photos, "--latency-ms", budget_ms, "--out", tmp_path, *options
    )
    assert [ms > budget_ms for ms in dict.fromkeys(timed_ms)][-2:] == [True, False], "it stops as soon as it is met"
    assert card["gflops"] < shipped.card.gflops
