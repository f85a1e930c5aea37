"""The shipped embedder and classifier are the same network in each of their forms."""

import numpy as np
import pytest

from pickline.geometry import resize
from pickline.vision.model import Model
from pickline.vision.naming import Namer
from pickline.vision.runner import Runner
from pickline_train.weights import Weights
from tests.support.drawn import drawn_photo


def cosines(first, second):
    return (first * second).sum(axis=1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


def features_of(network):
    """Of pieces on a belt, and of the same with the belt near black and the pieces near white."""
    image = resize(drawn_photo(3)[0], (448, 448))
    close_ups = [image[:224, :224], image[112:336, 112:336], image[224:, 224:]]
    close_ups += [np.clip(3.0 * each - 130, 0, 255).astype(np.uint8) for each in close_ups]
    namer = Namer(network)
    return np.array([namer.classify(each)[1] for each in close_ups])


@pytest.mark.parametrize("name", ["embedder", "classifier"])
def test_the_graph_for_tensorrt_gives_what_the_float_weights_give(name):
    graph = Runner(Model.load(name, "fp16"), "onnxruntime", 1)
    weights = Weights.load(name)
    assert cosines(features_of(weights), features_of(graph)).min() > 0.999
    assert (graph.card.materials, graph.card.examples) == (weights.card.materials, weights.card.examples)


def test_the_embedders_int8_file_cuts_off_neither_black_nor_white():
    rough = Runner(Model.load("embedder"), threads=1)
    weights = Weights.load("embedder")
    assert cosines(features_of(weights), features_of(rough)).min() > 0.97
    assert rough.card.examples == weights.card.examples
