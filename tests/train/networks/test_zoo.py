import numpy as np
import pytest
import timm
import torch

from pickline.vision.card import Card
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import installed
from pickline_export.export import described
from pickline_train.compression.exporting import graph_of
from pickline_train.compression.latency import timed_forms
from pickline_train.networks import attention_heads, heads, zoo
from pickline_train.networks.architecture import ZOO, Architecture
from pickline_train.networks.attention_heads import BLOCK, SPAN, InterlacedAttention, attended, by_place
from pickline_train.networks.build import build
from pickline_train.networks.heads import GridPool
from pickline_train.weights import Weights, size_of
from tests.support.networks import a_batch, losses_over

CHANNELS = 64


@pytest.fixture(autouse=True)
def small(monkeypatch):
    """Shallow and narrow encoders and heads of the same build, for the tests' time."""
    create = timm.create_model

    def create_small(name, **options):
        if name == zoo.RESNET:
            return create(name, layers=(1, 1, 1, 1), channels=(16, 16, 32, 64), **options)
        return create(name, embed_dim=96, num_heads=3, **options)

    monkeypatch.setattr(timm, "create_model", create_small)
    monkeypatch.setattr(zoo.TransformerSegmenter, "taps", dict(enumerate(zoo.TransformerSegmenter.taps.values())))
    for module in (heads, attention_heads, zoo):
        monkeypatch.setattr(module, "CHANNELS", CHANNELS)
    torch.manual_seed(0)


def noise(width, height):
    return np.random.default_rng(0).integers(255, size=(height, width, 3), dtype=np.uint8)


@pytest.mark.parametrize("name", ZOO)
def test_each_learns_and_exports_as_the_same_function_at_a_size_that_it_was_not_traced_at(name):
    network = build(Architecture.named(name), 2)
    first, *_, last = losses_over(5, network, a_batch(64), torch.optim.AdamW(network.parameters(), 0.003, fused=True))
    assert last["mask_loss"] < 0.9 * first["mask_loss"]
    for key, parameter in network.head.named_parameters():
        if key.endswith(("gains", "norm.weight")):  # attention starts switched off
            parameter.data.fill_(1)
    network.classify.bias.data.zero_()
    card = Card(task="segment", network=name, materials=("a", "b"), photo_side=288, mm_per_px=None)
    weights = Weights(network.eval(), card)
    image = noise(288, 64)
    expected = weights.run(image)
    exported = Runner(described(graph_of(weights), card), "onnxruntime")
    assert expected.shape in ((3, 8, 36), (3, 16, 72))
    assert np.abs(exported.run(image) - expected).max() < 0.01 * expected.std()


@pytest.mark.parametrize("name", ["fastfcn", "ocrnet", "encnet", "non-local", "apcnet", "danet", "isanet"])
def test_each_head_with_products_of_its_own_runs_in_int8_on_each_runtime(name):
    card = Card(task="segment", network="", materials=("a",), photo_side=64, mm_per_px=None)
    network = build(Architecture.named(name), 1).eval()
    int8 = timed_forms(Weights(network, card), noise(64, 64))[1]
    assert {Runner(int8, runtime).run(noise(64, 64)).shape for runtime in installed()} == {(2, 8, 8)}
    assert size_of(network)[1] > 0


def test_ocrnets_regions_have_a_loss_of_their_own():
    network = build(Architecture.named("ocrnet"), 2)
    network.classify.weight.data.zero_()
    network(a_batch(64))[0].backward()
    assert network.regions[-1].weight.grad.abs().sum() > 0


def test_attention_is_torchs_own():
    queries = torch.randn(2, 8, 3, 5)
    keys = torch.randn(2, 8, 4, 1)
    values = torch.randn(2, 6, 4, 1)
    rows = (each.flatten(2).transpose(1, 2) for each in (queries, keys, values))
    expected = torch.nn.functional.scaled_dot_product_attention(*rows).transpose(1, 2).reshape(2, 6, 3, 5)
    assert torch.allclose(attended(queries, keys, values, 8**-0.5), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("skipped", "reached"), [("near", np.s_[1::BLOCK, 2::BLOCK]), ("far", np.s_[BLOCK : 2 * BLOCK, :BLOCK])]
)
def test_isanet_attends_across_the_blocks_and_then_within_each(skipped, reached):
    head = InterlacedAttention(CHANNELS).eval()
    setattr(head, skipped, torch.nn.Identity())
    cells = torch.rand(1, CHANNELS, 20, 27, requires_grad=True)
    head.context(cells)[..., BLOCK + 1, 2].sum().backward()
    expected = np.zeros((20, 27), bool)
    expected[reached] = True
    assert np.array_equal(cells.grad[0].abs().sum(0) > 0, expected)


@pytest.mark.parametrize("cells", [2, 3, 6])
@pytest.mark.parametrize("size", [(3, 4), (32, 32), (48, 77)])
def test_the_pooling_that_exports_is_torchs_own(cells, size):
    features = torch.rand(2, 3, *size)
    assert torch.allclose(GridPool(cells)(features), torch.nn.AdaptiveAvgPool2d(cells)(features), atol=1e-6)


def test_psanets_offsets_become_places():
    by_offset = torch.rand(1, SPAN**2, 3, 20)
    middle = SPAN // 2
    places = by_place(by_offset).reshape(3, 20, 3, 20)
    assert places[2, 4, 0, 7] == by_offset[0, (middle - 2) * SPAN + middle + 3, 2, 4]
    assert places[0, 0, 0, 19] < -20
