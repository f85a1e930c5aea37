"""Gives trained weights to the export, which knows no network by name."""

from pathlib import Path

import onnx

from pickline.errors import PicklineError
from pickline.vision.card import Card
from pickline_export.export import Form, export
from pickline_export.trace import trace
from pickline_train.networks.deployed import Deployed
from pickline_train.weights import Weights


def graph_of(weights: Weights) -> onnx.ModelProto:
    if not weights.network.exportable:
        raise PicklineError(
            f"{weights.network.architecture} is a baseline for `pickline compare`, and has no export.\n"
            "Train fe-yolo-masks for a device."
        )
    return trace(Deployed(weights.network), weights.card.task, weights.card.input_size)


def export_weights(source: Path, data: Path | None, out: Path, form: Form) -> Card:
    weights = Weights.load(source)
    return export(graph_of(weights), weights, data, out, form)
