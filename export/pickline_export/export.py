"""Writes a model file, but only one that has kept its accuracy on the device's own code."""

import logging
from pathlib import Path

import onnx

from pickline.datasets.evaluate import Trial
from pickline.datasets.labels import Dataset
from pickline.datasets.read import read_dataset
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.photos import read_photo
from pickline.vision.accuracy import Accuracy
from pickline.vision.card import METADATA_KEY, Card
from pickline.vision.geometry import resize
from pickline.vision.model import Model
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner, input_tensor
from pickline.vision.runtime import installed
from pickline_export.quantise import is_quantised, quantise

log = logging.getLogger(__name__)

MOST_LOST = 0.01
CALIBRATION_PHOTOS = 128


def export_onnx(source: Path, data: Path, precision: str, out: Path) -> Card:
    """Exports a float ONNX file, pickline's or Ultralytics'."""
    model = Model.load(source)
    graph = onnx.load_from_string(model.onnx)
    if is_quantised(graph.graph):
        raise PicklineError(f"{source} is INT8 already. Export from the float model or its weights.")
    return export(graph, Runner(model, "onnxruntime"), data, precision, out)


def export(graph: onnx.ModelProto, original: Predictor, data: Path, precision: str, out: Path) -> Card:
    """`original` is what the graph was made from, against which any loss is measured."""
    learn, check = hold_out(read_dataset(data, "train"))
    card, before = original.card, Trial.of(original, check).accuracy()
    if precision == "int8":
        graph = _calibrated(graph, card, learn)
    card = card.model_copy(update={"precision": precision})
    model, results = described(graph, card), []
    for runtime in installed():
        after = Trial.of(Runner(model, runtime), check).accuracy()
        log.info("%s: %s", runtime, _compared(before, after))
        if round(max(value - after.headline[name] for name, value in before.headline.items()), 6) > MOST_LOST:
            raise PicklineError(
                f"Refused: on {runtime} the {precision} export loses over {MOST_LOST * 100:g} point on "
                f"{after.photos} held-out photos ({_compared(before, after)}). Nothing was written.\n"
                "Export with --precision fp32, or train for longer."
            )
        results.append(after)
    card = card.model_copy(update={"held_out": min(results, key=lambda result: list(result.headline.values()))})
    write_whole(out, described(graph, card).onnx)
    return card


def _calibrated(graph: onnx.ModelProto, card: Card, learn: Dataset) -> onnx.ModelProto:
    model, photos = described(graph, card), learn.photos[:CALIBRATION_PHOTOS]
    log.info("Calibrating on %d training photos", len(photos))
    images = (resize(read_photo(photo.path), card.size_for_photo(photo.size)) for photo in photos)
    return quantise(graph, (input_tensor(model, image) for image in images), installed()[0])


def described(graph: onnx.ModelProto, card: Card) -> Model:
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    onnx.helper.set_model_props(graph, metadata | {METADATA_KEY: card.model_dump_json()})
    return Model.parse(graph.SerializeToString(), "The export")


def _compared(before: Accuracy, after: Accuracy) -> str:
    return ", ".join(f"{name} {value:.3f} to {after.headline[name]:.3f}" for name, value in before.headline.items())
