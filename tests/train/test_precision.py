"""BF16. A CPU's autocast stands in for a GPU's, as both go through the same code."""

import pytest
import torch
from ultralytics.cfg import get_cfg
from ultralytics.utils.loss import v8DetectionLoss

from pickline_train.networks.architecture import Architecture
from pickline_train.precision import in_bf16, keep_grouped_convolutions_in_float
from tests.support.networks import a_batch, untrained


@pytest.mark.parametrize(("groups", "dilation"), [(1, 1), (1, 4), (64, 1), (64, 2)])
def test_each_kind_of_convolution_has_its_true_gradient_in_bf16(groups, dilation):
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(64, 64, 3, 1, dilation, dilation, groups).to(memory_format=torch.channels_last)
    keep_grouped_convolutions_in_float(layer)
    given = torch.randn(2, 32, 32, 64).permute(0, 3, 1, 2)
    exact, rough = (torch.autograd.grad(in_bf16(layer, given, on).square().sum(), layer.weight)[0] for on in (0, 1))
    assert (rough - exact).abs().max() < 0.02 * exact.abs().max()


@pytest.mark.parametrize("callers_autocast", [False, True])
def test_in_bf16_a_distilled_detector_decodes_its_boxes_in_float_and_has_nearly_the_same_loss(
    callers_autocast, monkeypatch
):
    network = untrained(Architecture(width=0.25)).train()
    network.args = get_cfg()
    batch = a_batch()
    with torch.no_grad():
        batch |= {"teacher": in_bf16(network, batch["img"], True), "teacher_weight": 1}
    exact = network(batch)[0].sum()
    types = {}
    decode = v8DetectionLoss.bbox_decode

    def noted_decode(*arguments):
        boxes = decode(*arguments)
        types["boxes"] = boxes.dtype
        types["autocast in the loss"] = torch.is_autocast_enabled("cpu")
        return boxes

    monkeypatch.setattr(v8DetectionLoss, "bbox_decode", noted_decode)
    network.model[1].register_forward_hook(lambda _, __, output: types.update(layers=output.dtype))
    network.bf16 = True
    with torch.autocast("cpu", torch.bfloat16, enabled=callers_autocast):
        rough = network(batch)[0].sum()
    rough.backward()
    assert types == {"layers": torch.bfloat16, "boxes": torch.float32, "autocast in the loss": False}
    assert rough.item() != exact.item() == pytest.approx(rough.item(), rel=0.1)
    assert network.model[0].conv.weight.grad.abs().sum() > 0
