import cv2
import numpy as np
import pytest
import torch

from pickline.errors import PicklineError
from pickline.photos import photo_size
from pickline.vision.card import Card
from pickline_train.networks.architecture import LARGE, NETWORKS, Architecture
from pickline_train.networks.attention import ECA
from pickline_train.networks.deployed import Deployed
from pickline_train.networks.detectors import FasterBlock
from pickline_train.precision import in_bf16, spare_from_bf16
from pickline_train.weights import Weights, build, size_of
from tests.support.drawn import drawn_photo
from tests.support.networks import a_batch, lively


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


@pytest.mark.parametrize(
    "architecture",
    [
        *(
            Architecture.named(name)
            for name in NETWORKS
            if name not in (*LARGE, "rwnet-34", "rwnet-50", "rwnet-101", "rwnet-152")
        ),
        Architecture(width=0.5, activation="relu"),
        Architecture(width=0.3),
    ],
    ids=str,
)
@torch.no_grad()
def test_the_deployed_form_is_the_same_function(architecture):
    network, pixels = lively(architecture), torch.randint(256, (1, 96, 160, 3), dtype=torch.uint8)
    expected = network(pixels.flip(3).permute(0, 3, 1, 2) / 255)
    expected = expected[0] if architecture.task == "detect" else expected
    assert Deployed(network)(pixels).numpy() == pytest.approx(expected.numpy(), rel=1e-3, abs=0.05)


def test_weights_come_back_as_they_were_saved(tmp_path):
    card = Card(network="test", materials=("a", "b", "c"), photo_side=128, mm_per_px=None)
    weights, image = Weights(lively(Architecture(width=0.25)), card), cv2.resize(drawn_photo(0)[0], (128, 80))
    weights.save(tmp_path / "w.safetensors")
    loaded = Weights.load(tmp_path / "w.safetensors")
    assert loaded.card == card
    assert np.array_equal(loaded.detect_photo(image, 1e-6).scores, weights.detect_photo(image, 1e-6).scores)


def test_a_run_that_is_named_like_a_shipped_model_is_not_taken_for_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Weights.load("detector").save(tmp_path / "detector/weights.safetensors")
    with pytest.raises(PicklineError, match="both a shipped model and"):
        Weights.load("detector")


@pytest.mark.parametrize(("groups", "dilation"), [(1, 1), (1, 4), (64, 1), (64, 2)])
def test_each_kind_of_convolution_has_its_true_gradient_in_bf16(groups, dilation):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(64, 64, 3, 1, dilation, dilation, groups).to(memory_format=torch.channels_last)
    spare_from_bf16(layer)
    given = torch.randn(2, 32, 32, 64).permute(0, 3, 1, 2)
    exact, rough = (torch.autograd.grad(in_bf16(layer, given, on).square().sum(), layer.weight)[0] for on in (0, 1))
    assert (rough - exact).abs().max() < 0.02 * exact.abs().max()


def test_bf16_gives_nearly_the_loss_that_float_gives():
    from ultralytics.cfg import get_cfg

    network = lively(Architecture(width=0.25)).train()
    network.args = get_cfg()
    batch = a_batch()
    exact = network(batch)[0].sum()
    network.bf16 = True
    rough = network(batch)[0].sum()
    rough.backward()
    assert rough.item() != exact.item() == pytest.approx(rough.item(), rel=0.1)
    assert network.model[0].conv.weight.grad.abs().sum() > 0


def test_a_damaged_photo_is_still_named_once_ultralytics_is_loaded(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"no picture")
    with pytest.raises(PicklineError, match=r"a\.jpg: cannot read the picture"):
        photo_size(tmp_path / "a.jpg")
