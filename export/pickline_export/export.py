"""Writes a model file, but only one that has kept its accuracy on the device's own code."""

import logging
from pathlib import Path

import onnx

from pickline.datasets.evaluate import DetectPhoto, evaluate
from pickline.datasets.labels import Dataset
from pickline.datasets.read import read_dataset
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.photos import read_photo
from pickline.vision.card import METADATA_KEY, Accuracy, Card
from pickline.vision.detector import Detector, input_tensor
from pickline.vision.geometry import resize
from pickline.vision.model import Model
from pickline.vision.runtime import installed
from pickline_export.quantise import quantise

log = logging.getLogger(__name__)

MOST_LOST = 0.01
CALIBRATION_PHOTOS = 128


def export_onnx(source: Path, data: Path, precision: str, out: Path) -> Card:
    """Exports a float ONNX file, pickline's or Ultralytics'."""
    model = Model.load(source)
    graph = onnx.load_from_string(model.onnx)
    if any(node.op_type == "DequantizeLinear" for node in graph.graph.node):
        raise PicklineError(f"{source} is INT8 already. Export from the float model or its weights.")
    return export(graph, model.card, Detector(model, "onnxruntime").detect_photo, data, precision, out)


def export(graph: onnx.ModelProto, card: Card, original: DetectPhoto, data: Path, precision: str, out: Path) -> Card:
    """`original` is the detector that the graph was made from, against which any loss is measured."""
    learn, check = hold_out(read_dataset(data, "train"))
    before = evaluate(original, card, check)
    if precision == "int8":
        graph = _calibrated(graph, card, learn)
    card = card.model_copy(update={"precision": precision})
    model, results = _described(graph, card), []
    for runtime in installed():
        after = evaluate(Detector(model, runtime).detect_photo, card, check)
        log.info("%s: %s", runtime, _compared(before, after))
        if round(max(before.map50_95 - after.map50_95, before.recall - after.recall), 6) > MOST_LOST:
            raise PicklineError(
                f"Refused: on {runtime} the {precision} export loses over {MOST_LOST * 100:g} point on "
                f"{after.photos} held-out photos ({_compared(before, after)}). Nothing was written.\n"
                "Export with --precision fp32, or train for longer."
            )
        results.append(after)
    card = card.model_copy(update={"held_out": min(results, key=lambda result: result.map50_95)})
    write_whole(out, _described(graph, card).onnx)
    return card


def _calibrated(graph: onnx.ModelProto, card: Card, learn: Dataset) -> onnx.ModelProto:
    model, photos = _described(graph, card), learn.photos[:CALIBRATION_PHOTOS]
    log.info("Calibrating on %d training photos", len(photos))
    images = (resize(read_photo(photo.path), card.size_for_photo(photo.size)) for photo in photos)
    return quantise(graph, (input_tensor(model, image) for image in images))


def _described(graph: onnx.ModelProto, card: Card) -> Model:
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    onnx.helper.set_model_props(graph, metadata | {METADATA_KEY: card.model_dump_json()})
    return Model.parse(graph.SerializeToString(), "The export")


def _compared(before: Accuracy, after: Accuracy) -> str:
    return f"mAP50-95 {before.map50_95:.3f} to {after.map50_95:.3f}, recall {before.recall:.3f} to {after.recall:.3f}"
