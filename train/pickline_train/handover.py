"""Hands trained weights to the export."""

from pathlib import Path
from typing import Any

import onnx

from pickline.vision.card import Card
from pickline_export.export import Form, export
from pickline_export.trace import trace
from pickline_train.deployed import Deployed
from pickline_train.weights import Weights


def graph_of(weights: Weights) -> onnx.ModelProto:
    return trace(Deployed(weights.network), weights.card.task)


def export_weights(source: Path, data: Path | None, out: Path, **form: Any) -> Card:
    weights = Weights.load(source)
    return export(graph_of(weights), weights, data, out, Form(**form))
