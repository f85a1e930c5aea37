"""Hands trained weights to the export."""

from pathlib import Path

import onnx

from pickline.vision.card import Card
from pickline_export.export import export
from pickline_export.trace import trace
from pickline_train.deployed import Deployed
from pickline_train.weights import Weights


def graph_of(weights: Weights) -> onnx.ModelProto:
    return trace(Deployed(weights.network), weights.card.task)


def export_weights(source: Path, data: Path, precision: str, out: Path) -> Card:
    weights = Weights.load(source)
    return export(graph_of(weights), weights, data, precision, out)
