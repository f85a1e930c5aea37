"""Hands trained weights to the export."""

from pathlib import Path

from pickline.vision.card import Card
from pickline_export.export import export
from pickline_export.trace import trace
from pickline_train.deployed import Deployed
from pickline_train.plan import WEIGHTS_FILE
from pickline_train.weights import Weights


def export_weights(source: Path, data: Path, precision: str, out: Path) -> Card:
    weights = Weights.load(source / WEIGHTS_FILE if source.is_dir() else source)
    return export(trace(Deployed(weights.network)), weights.card, weights.detect_photo, data, precision, out)
