import pytest
import torch
import torchvision
from torchvision.models.resnet import Bottleneck, ResNet

from pickline.errors import PicklineError
from pickline.vision.card import Card
from pickline_train.compression.exporting import graph_of
from pickline_train.networks import pointrend
from pickline_train.networks.architecture import Architecture
from pickline_train.networks.build import build
from pickline_train.weights import Weights
from tests.support.networks import a_batch, losses_over

CARD = Card(task="instances", network="", materials=("a", "b"), photo_side=64, mm_per_px=None)


def test_mask_rcnn_starts_from_imagenet_learns_at_the_pictures_own_scale_and_is_not_exported():
    torch.manual_seed(0)
    network = build(Architecture.named("mask-rcnn"), 2)
    network.start_from_imagenet()
    loss, parts = network(a_batch(64))
    loss.backward()
    assert parts["loss_mask"] > 0
    assert network.stock.backbone.body.layer2[0].conv1.weight.grad.abs().sum() > 0
    assert network.eval().stock.transform([torch.zeros(3, 64, 96)])[0].image_sizes == [(64, 96)]
    with pytest.raises(PicklineError, match="mask-rcnn is a baseline"):
        graph_of(Weights(network, CARD))


def test_pointrend_learns_both_its_masks_and_draws_them(monkeypatch):
    """On a shallow encoder, for the test's time."""
    monkeypatch.setattr(torchvision.models.detection.mask_rcnn, "resnet50", lambda **_: ResNet(Bottleneck, [1] * 4))
    torch.manual_seed(0)
    network = build(Architecture.named("pointrend"), 2)
    batch = a_batch(64)
    first, *_, last = losses_over(8, network, batch, torch.optim.AdamW(network.parameters(), 0.0003, fused=True))
    assert last["loss_mask"] < 0.8 * first["loss_mask"]
    assert last["loss_point"] < first["loss_point"]
    assert sum(last.values()) < 0.8 * sum(first.values())
    network.eval().stock.rpn._post_nms_top_n["testing"] = 10
    with torch.no_grad():
        found = network.instances_in(batch["img"][:1], (60, 64), 1e-9)
        assert network.instances_in(batch["img"][:1], (60, 64), 1) == []
    assert found
    assert all(instance.box[2] <= 60 and instance.box[3] <= 64 for instance in found)
    no_pieces = {name: batch[name][:0] for name in ("batch_idx", "cls", "bboxes")}
    assert network.train()(batch | no_pieces)[1]["loss_point"] == 0


def test_pointrend_draws_an_outline_finer_than_its_first_grid():
    """A point head that reads the distance from a circle off the features must give that circle."""

    class BoxHeads(torch.nn.Module):
        def forward(self, *_):
            return [{"boxes": torch.tensor([[40.0, 20, 264, 244]]), "labels": torch.tensor([1])}], {}

    def distance(ys, xs):
        return 90 - torch.hypot(ys[:, None] - 120, xs - 160)

    heads = pointrend.PointRendHeads(BoxHeads(), 1).eval()
    # So steep that enlarging the first grid cannot place the edge.
    heads.point_head.forward = lambda features, coarse: (3 * features[:, :1]).tanh()
    features = distance(4 * torch.arange(64.0) + 2, 4 * torch.arange(80.0) + 2).expand(1, pointrend.CHANNELS, -1, -1)
    with torch.no_grad():
        (found,), _ = heads({"0": features}, [], [])
    circle = distance(torch.arange(224.0) + 20.5, torch.arange(224.0) + 40.5) > 0
    assert ((found["masks"][0, 0] > 0.5) != circle).sum() < 30


def test_pointrend_trains_mostly_where_its_mask_is_uncertain():
    torch.manual_seed(0)
    left_to_right = torch.linspace(-3, 3, 7).expand(1, 1, 7, 7)
    x = pointrend.training_points(left_to_right)[0, :, 0]
    assert 0.75 <= (abs(x - 0.5) < 0.16).float().mean() < 0.9
