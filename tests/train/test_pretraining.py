"""The recipe of the shipped detector, segmenter and embedder, at a few steps a stage."""

import numpy as np
import pytest
import torch

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.vision.naming import Namer
from pickline_train.pretraining.embedding import train_embedder
from pickline_train.pretraining.examples import add_examples
from pickline_train.pretraining.finding import prune_detector, train_detector, train_segmenter
from pickline_train.pretraining.loop import Run, fit
from pickline_train.pretraining.scene_batches import SIDE, pieces_and_seams, turned
from pickline_train.pretraining.sources import Sources
from pickline_train.weights import Weights
from tests.support.sources import write_sources


@pytest.fixture(scope="module")
def sources(tmp_path_factory, drawn_photos):
    return Sources(*write_sources(tmp_path_factory.mktemp("sources"), drawn_photos))


def test_a_seam_lies_between_pieces_and_not_against_the_belt():
    owners = np.zeros((9, 20), np.int16)
    owners[2:7, 2:10], owners[2:7, 10:18] = 1, 2
    assert pieces_and_seams(owners)[4].tolist() == [0, 0, *[1] * 6, *[2] * 4, *[1] * 6, 0, 0]


def test_boxes_and_classes_turn_with_their_scene():
    pixels = torch.zeros(1, SIDE, SIDE, 3, dtype=torch.uint8)
    pixels[0, 10:30, 50:120] = 1
    varied = turned({"pixels": pixels, "classes": pixels[..., 0], "boxes": torch.tensor([[0.0, 50, 10, 120, 30]])})
    _, x0, y0, x1, y1 = varied["boxes"][0].int().tolist()
    assert varied["pixels"][0, y0:y1, x0:x1, 0].sum() == (x1 - x0) * (y1 - y0) == 20 * 70
    assert torch.equal(varied["classes"], varied["pixels"][..., 0])


def test_the_loop_learns_and_takes_no_step_twice(tmp_path):
    steps = []

    def fitted():
        model = torch.nn.Linear(1, 1, bias=False)

        def loss():
            steps.append(1)
            return (model.weight.sum() - 3) ** 2

        fit(model, torch.optim.SGD(model.parameters(), 0.2), loss, Run(tmp_path, steps=60))
        return model.weight.item()

    assert fitted() == pytest.approx(3, abs=0.01)
    assert fitted() == pytest.approx(3, abs=0.01)
    assert len(steps) == 60


def test_the_detector_is_trained_pruned_and_grown_into_a_segmenter(sources, tmp_path):
    train_detector(sources, Run(tmp_path / "whole", 2, batch=2), None, rate=0.008)
    prune_detector(sources, tmp_path / "whole", 2.05, tmp_path / "pruned")
    train_segmenter(sources, Run(tmp_path / "segmenter", 2, batch=2), tmp_path / "pruned")
    detector, segmenter = (Weights.load(tmp_path / name) for name in ("pruned", "segmenter"))
    assert detector.card.network.startswith("pruned fe-yolo")
    assert detector.card.gflops <= 2.05
    assert (detector.card.class_agnostic, segmenter.card.class_agnostic) == (True, True)
    assert segmenter.run(np.zeros((64, 96, 3), np.uint8)).shape == (3, 16, 24)
    assert [data.name for data in segmenter.card.training_data] == ["cyprus-belt", "trashnet", "textures"]


def test_the_embedder_is_trained_and_names_by_its_examples(sources, drawn_photos, tmp_path):
    train_embedder(sources, Run(tmp_path / "alone", 30, batch=16), drawn=40)
    add_examples(sources, tmp_path / "alone", ["brick", "concrete", "tile"], 400, tmp_path / "embedder")
    weights = Weights.load(tmp_path / "embedder")
    assert list(weights.card.examples.counts) == ["brick", "concrete", "tile", "unknown"]
    assert Namer(weights).materials == ("brick", "concrete", "tile")
    assert Evaluation.of(weights, read_dataset(drawn_photos, "valid")).accuracy().accuracy > 0.7
