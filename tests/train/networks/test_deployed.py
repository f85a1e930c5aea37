import pytest
import torch

from pickline_train.networks.architecture import LIGHT_BACKBONES, NETWORKS, Architecture
from pickline_train.networks.build import class_of
from pickline_train.networks.deployed import Deployed
from tests.support.networks import untrained

ALL = [Architecture.named(name) for name in NETWORKS if not name.startswith("rwnet") or name == "rwnet-18"]
SMALL = [each for each in ALL if not class_of(each).large and each.base not in LIGHT_BACKBONES]
"""The others are checked as their exports."""


@pytest.mark.parametrize(
    "architecture", [*SMALL, Architecture(width=0.5, activation="relu"), Architecture(width=0.3)], ids=str
)
@torch.no_grad()
def test_the_deployed_form_is_the_same_function(architecture):
    network = untrained(architecture)
    pixels = torch.randint(256, (1, 96, 160, 3), dtype=torch.uint8)
    expected = network(pixels.flip(3).permute(0, 3, 1, 2) / 255)
    expected = expected[0] if architecture.task == "detect" else expected
    assert Deployed(network)(pixels).numpy() == pytest.approx(expected.numpy(), rel=1e-3, abs=0.05)
