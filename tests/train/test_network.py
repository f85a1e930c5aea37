import cv2
import numpy as np
import pytest
import torch
from pickline_train.network import ECA, FEYOLO, Architecture, FasterBlock

from pickline.vision.card import Card
from pickline_train.deployed import Deployed
from pickline_train.weights import Weights
from tests.support.drawn import drawn_photo


def test_fe_yolo_as_published_has_the_papers_size():
    from ultralytics.utils.torch_utils import get_flops

    network = FEYOLO(Architecture(), materials=5).fuse(verbose=False)
    assert round(sum(parameter.numel() for parameter in network.parameters()) / 1e6, 3) == 2.645
    assert round(get_flops(network, 640), 1) == 7.0
    kinds = [[type(module) for module in layer.modules()] for layer in network.model]
    assert [index for index, each in enumerate(kinds) if FasterBlock in each] == [2, 4, 6, 8]
    assert [index for index, each in enumerate(kinds) if ECA in each] == [12, 15, 18, 21]


def test_width_and_activation_are_options_that_leave_ultralytics_as_it_is():
    from ultralytics.nn.modules import Conv

    kinds = {type(module) for module in FEYOLO(Architecture(width=0.5, activation="relu"), 3).modules()}
    assert torch.nn.ReLU in kinds
    assert torch.nn.SiLU not in kinds
    assert isinstance(Conv(1, 1).act, torch.nn.SiLU)


def lively(architecture):
    """Untrained, but with batch statistics that let the picture through to the output."""
    torch.manual_seed(0)
    network = FEYOLO(architecture, 3)
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1
                module.bias.normal_(0, 0.3)
        network.train()(torch.rand(4, 3, 128, 128))
    return network.eval()


@pytest.mark.parametrize(
    "architecture", [Architecture(), Architecture(width=0.5, activation="relu"), Architecture(width=0.3)]
)
@torch.no_grad()
def test_the_deployed_form_is_the_same_function(architecture):
    network, pixels = lively(architecture), torch.randint(256, (1, 96, 160, 3), dtype=torch.uint8)
    expected = network(pixels.flip(3).permute(0, 3, 1, 2) / 255)[0]
    assert Deployed(network)(pixels).numpy() == pytest.approx(expected.numpy(), rel=1e-3, abs=0.02)


def test_weights_come_back_as_they_were_saved(tmp_path):
    card = Card(network="test", materials=("a", "b", "c"), photo_side=128, mm_per_px=None)
    weights, image = Weights(lively(Architecture(width=0.25)), card), cv2.resize(drawn_photo(0)[0], (128, 80))
    weights.save(tmp_path / "w.safetensors")
    loaded = Weights.load(tmp_path / "w.safetensors")
    assert loaded.card == card
    assert np.array_equal(loaded.detect_photo(image, 1e-6).scores, weights.detect_photo(image, 1e-6).scores)


def test_bf16_gives_nearly_the_loss_that_float_gives():
    from ultralytics.cfg import get_cfg

    network = lively(Architecture(width=0.25)).train()
    network.args = get_cfg()
    boxes = {"batch_idx": torch.zeros(1), "cls": torch.zeros(1, 1), "bboxes": torch.tensor([[0.5, 0.5, 0.6, 0.6]])}
    batch = {"img": torch.rand(2, 3, 128, 128), **boxes}
    exact = network(batch)[0].sum()
    network.bf16 = True
    rough = network(batch)[0].sum()
    rough.backward()
    assert rough.item() != exact.item() == pytest.approx(rough.item(), rel=0.1)
    assert network.model[0].conv.weight.grad.abs().sum() > 0
