import copy
import math

import pytest
import torch
from torch import nn

from pickline.errors import PicklineError
from pickline.vision.card import Card
from pickline_train.compression.prune import CHANNEL_STEP, prune, remove
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.distillation import distillation_loss
from pickline_train.networks.unfold import unfold
from pickline_train.weights import Weights, size_of
from tests.support.networks import a_batch, untrained

HALF = Architecture(width=0.5, activation="relu")


def output_of(network, images):
    with torch.no_grad():
        return network.eval()(images)[0].numpy()


@pytest.mark.parametrize(
    "silenced",
    [
        ["6.halves.0"],
        ["6.halves.1", "6.blocks.0.narrow", "6.blocks.1.narrow"],
        ["8.blocks.0.widen"],
        ["12.join.0"],
        ["9.cv1"],
        ["4.join"],
    ],
    ids=["a half of C2f", "the partial convolution's stream", "inside a block", "through ECA", "SPPF", "a skip"],
)
def test_removing_channels_that_carry_nothing_changes_nothing(silenced):
    network = untrained(HALF)
    images = torch.rand(1, 3, 96, 96)
    channels = [0, 1, 5, 17, 30]
    unfolded = copy.deepcopy(network)
    unfold(unfolded, math.inf)
    assert output_of(unfolded, images) == pytest.approx(output_of(network, images), rel=1e-3, abs=0.02)
    for name in silenced:
        layer = unfolded.model.get_submodule(name)
        for parameter in getattr(layer, "bn", layer).parameters():
            parameter.data[channels] = 0
    before = output_of(unfolded, images)
    first = unfolded.model.get_submodule(silenced[0]).conv
    width = first.out_channels
    remove(unfolded, first, channels)
    assert first.out_channels == width - len(channels)
    assert output_of(unfolded, images) == pytest.approx(before, rel=1e-3, abs=0.02)


def test_a_network_is_pruned_to_its_budget_in_round_widths_and_reloads_without_code(tmp_path):
    network = untrained(HALF)
    images = torch.rand(1, 3, 96, 96)
    prune(network, iter(lambda: a_batch(64), None), lambda: "too large" if size_of(network)[1] > 1.7 else None)
    assert 1.5 < size_of(network)[1] <= 1.7
    widths = {layer.out_channels for layer in network.modules() if isinstance(layer, nn.Conv2d)}
    assert all(width < CHANNEL_STEP or width % CHANNEL_STEP == 0 for width in widths)
    card = Card(network="test", materials=("a", "b", "c"), photo_side=128, mm_per_px=None)
    Weights(network, card).save(tmp_path / "w.safetensors")
    assert (output_of(Weights.load(tmp_path / "w.safetensors").network, images) == output_of(network, images)).all()


def test_a_budget_that_cannot_be_met_is_refused():
    with pytest.raises(PicklineError, match="With every layer at its narrowest, it is too large"):
        prune(untrained(Architecture(width=0.25)), iter(lambda: a_batch(64), None), lambda: "it is too large")


def test_distillation_pulls_toward_the_teacher_and_rests_there():
    teacher = {"scores": torch.randn(2, 3, 50), "boxes": torch.randn(2, 64, 50)}
    student = {name: torch.zeros_like(each, requires_grad=True) for name, each in teacher.items()}
    twin = {name: each.clone().requires_grad_() for name, each in teacher.items()}
    losses = [distillation_loss(each, teacher) for each in (student, twin)]
    sum(losses).backward()
    assert losses[1] < losses[0]
    assert all(each.grad.abs().max() < 1e-6 for each in twin.values())
    assert (student["scores"].grad * teacher["scores"] <= 0).all()
