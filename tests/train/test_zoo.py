import json

import numpy as np
import pytest
import torch

from pickline.errors import PicklineError
from pickline.vision.card import Card
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import installed
from pickline_export.export import described
from pickline_export.third_party import load_any
from pickline_train.comparison.ranking import recommended
from pickline_train.compression.exporting import graph_of
from pickline_train.compression.latency import forms_of
from pickline_train.networks import zoo
from pickline_train.networks.architecture import ZOO, Architecture
from pickline_train.networks.heads import SPAN, GridPool, by_place
from pickline_train.weights import Weights, build


@pytest.mark.parametrize("name", ZOO)
def test_each_exports_as_the_same_function_at_a_size_that_it_was_not_traced_at(name, monkeypatch):
    """On shallow encoders, for the test's time."""
    monkeypatch.setattr(zoo, "RESNET", "resnet10t")
    monkeypatch.setattr(zoo, "TAPS", dict(enumerate(zoo.TAPS.values())))
    torch.manual_seed(0)
    network = build(Architecture.named(name), 2).eval()
    network.classify.bias.data.zero_()
    weights = Weights(network, Card(task="segment", network=name, materials=("a", "b"), photo_side=288, mm_per_px=None))
    image = np.random.default_rng(0).integers(255, size=(64, 288, 3), dtype=np.uint8)
    expected, exported = weights.run(image), Runner(described(graph_of(weights), weights.card), "onnxruntime")
    assert expected.shape in ((3, 8, 36), (3, 16, 72))
    assert exported.run(image) == pytest.approx(expected, abs=0.01 * float(expected.std()))


def test_fastfcn_runs_in_int8_on_each_runtime(monkeypatch):
    monkeypatch.setattr(zoo, "RESNET", "resnet10t")
    card = Card(task="segment", network="", materials=("a",), photo_side=64, mm_per_px=None, input_size=(64, 64))
    image = np.random.default_rng(0).integers(255, size=(64, 64, 3), dtype=np.uint8)
    int8 = forms_of(Weights(build(Architecture.named("fastfcn"), 1).eval(), card), image)[1]
    assert {Runner(int8, runtime).run(image).shape for runtime in installed()} == {(2, 8, 8)}


@pytest.mark.parametrize("cells", [2, 3, 6])
@pytest.mark.parametrize("size", [(3, 4), (32, 32), (48, 77)])
def test_the_pooling_that_exports_is_torchs_own(cells, size):
    features = torch.rand(2, 3, *size)
    assert torch.allclose(GridPool(cells)(features), torch.nn.AdaptiveAvgPool2d(cells)(features), atol=1e-6)


def test_psanets_offsets_become_places():
    by_offset, middle = torch.rand(1, SPAN**2, 3, 20), SPAN // 2
    places = by_place(by_offset).reshape(3, 20, 3, 20)
    assert places[2, 4, 0, 7] == by_offset[0, (middle - 2) * SPAN + middle + 3, 2, 4]
    assert places[0, 0, 0, 19] < -20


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


class Reddest(torch.nn.Module):
    def __init__(self, as_map):
        super().__init__()
        self.as_map = as_map

    def forward(self, rgb):
        logits = torch.cat([rgb[:, :1] * 0, rgb[:, :1]], 1)
        return logits.argmax(1) if self.as_map else logits


@pytest.mark.parametrize(("as_map", "free"), [(False, True), (True, False)])
def test_another_tools_segmenter_runs_with_its_notes(tmp_path, as_map, free):
    axes, file = {"rgb": {2: "h", 3: "w"}} if free else None, tmp_path / "other.onnx"
    given = (torch.zeros(1, 3, 200, 200),)
    torch.onnx.export(Reddest(as_map), given, file, input_names=["rgb"], dynamic_axes=axes, dynamo=False)
    with pytest.raises(PicklineError, match=r"other\.json, and it is missing"):
        load_any(file)
    (tmp_path / "other.json").write_text(json.dumps({"classes": ["belt", "brick"], "mean": [100] * 3, "std": [50] * 3}))
    photo = np.full((300, 150, 3), (200, 200, 20), np.uint8)
    photo[60:150, 30:90, 2] = 180
    found = Runner(load_any(file)).segment_photo(photo)
    assert np.mean(found == (photo[..., 2] > 100)) > 0.99
