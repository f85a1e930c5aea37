import cv2
import numpy as np
import pytest
import torch
from ultralytics.cfg import get_cfg

from pickline.errors import PicklineError
from pickline.photos import photo_size
from pickline.vision.card import Card
from pickline.vision.runner import Runner
from pickline_export.export import described
from pickline_train.compression.exporting import graph_of
from pickline_train.muon import Muon
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.attention import ECA
from pickline_train.networks.build import build
from pickline_train.networks.detectors import FasterBlock
from pickline_train.weights import Weights, size_of
from tests.support.drawn import drawn_photo
from tests.support.networks import a_batch, losses_over, untrained


def test_fe_yolo_as_published_has_the_papers_size():
    from ultralytics.utils.torch_utils import get_flops

    network = build(Architecture(), materials=5).fuse(verbose=False)
    assert round(sum(parameter.numel() for parameter in network.parameters()) / 1e6, 3) == 2.645
    assert round(get_flops(network, 640), 1) == 7.0
    kinds = [[type(module) for module in layer.modules()] for layer in network.model]
    assert [index for index, each in enumerate(kinds) if FasterBlock in each] == [2, 4, 6, 8]
    assert [index for index, each in enumerate(kinds) if ECA in each] == [12, 15, 18, 21]


def test_width_and_activation_are_options_that_leave_ultralytics_as_it_is():
    from ultralytics.nn.modules import Conv

    kinds = {type(module) for module in build(Architecture(width=0.5, activation="relu"), 3).modules()}
    assert torch.nn.ReLU in kinds
    assert torch.nn.SiLU not in kinds
    assert isinstance(Conv(1, 1).act, torch.nn.SiLU)


@pytest.mark.parametrize(
    ("name", "millions", "gflops"),
    [
        ("yolov8n", 3.01, 8.0),
        ("f-yolo", 2.65, 7.1),
        ("faster-neck", 2.66, 7.5),
        ("faster-all", 2.30, 6.4),
        ("sa-yolo", 3.01, 8.0),
        ("e-yolo", 3.01, 8.0),
        ("gam-yolo", 3.68, 9.5),
        ("rescbam-yolo", 4.24, 10.6),
        ("fe-yolo", 2.64, 7.0),
    ],
)
def test_the_variants_have_the_sizes_of_the_papers_tables(name, millions, gflops):
    """The paper gives GFLOPs to one decimal."""
    parameters, counted = size_of(build(Architecture.named(name), 5))
    assert parameters / 1e6 == pytest.approx(millions, abs=0.02)
    assert round(counted, 1) == pytest.approx(gflops, abs=0.2001)


def test_a_damaged_photo_is_still_named_once_ultralytics_is_loaded(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"no picture")
    with pytest.raises(PicklineError, match=r"a\.jpg: cannot read the picture"):
        photo_size(tmp_path / "a.jpg")


@pytest.mark.parametrize(
    ("name", "millions", "gflops"),
    [
        ("shufflenetv2", 6.112, 13.90),
        ("mobilenetv3", 3.112, 6.13),
        ("ghostnet", 2.018, 5.39),
        ("fasternet", 2.157, 5.83),
    ],
)
def test_each_light_backbone_has_its_documented_size_learns_and_exports(name, millions, gflops):
    network = untrained(Architecture.named(f"{name}-yolo"))
    assert size_of(network) == pytest.approx((millions * 1e6, gflops), rel=0.002)
    card = Card(network=name, materials=("a", "b", "c"), photo_side=160, mm_per_px=None)
    weights = Weights(network, card)
    image = cv2.resize(drawn_photo(0)[0], (160, 96))
    exported = Runner(described(graph_of(weights), card), "onnxruntime")
    assert np.allclose(exported.run(image), weights.run(image), rtol=1e-2, atol=0.05)
    network.args = get_cfg()
    first, *_, last = losses_over(4, network, a_batch(64), Muon(network, 0.01))
    assert sum(last.values()) < 0.8 * sum(first.values())
