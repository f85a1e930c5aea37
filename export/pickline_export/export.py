"""Writes a model file, but only one that has kept its accuracy on the device's own code."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from pickline.arrays import Image
from pickline.datasets.close_ups import close_up_of
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset, Label, Photo
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.geometry import PADDING, framing, resize, warp
from pickline.photos import read_photo
from pickline.vision.accuracy import Accuracy
from pickline.vision.card import METADATA_KEY, Card
from pickline.vision.model import Model
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner, input_tensor
from pickline.vision.runtimes.selection import installed
from pickline_export.for_tensorrt import in_half, keep_best
from pickline_export.parity import difference, pictures_for
from pickline_export.quantise import is_quantised, quantise
from pickline_export.third_party import load_any

log = logging.getLogger(__name__)

MOST_LOST = 0.01
CALIBRATION_PHOTOS = 128
CANDIDATES = 1024
"""A piece takes about ten."""
WINDOW = 384, 320


@dataclass(frozen=True, slots=True)
class Form:
    target: str = "cpu"
    precision: str | None = None
    candidates: int = CANDIDATES


def export_onnx(source: Path, data: Path | None, out: Path, form: Form) -> Card:
    """Exports a float ONNX file, pickline's or another tool's."""
    model = load_any(source)
    graph = onnx.load_from_string(model.onnx)
    if is_quantised(graph.graph) or model.card.target != "cpu":
        raise PicklineError(
            f"{source} is INT8 already, or made for TensorRT. Export from the float model or its weights."
        )
    return export(graph, Runner(model, "onnxruntime"), data, out, form)


def export(
    graph: onnx.ModelProto,
    original: Predictor,
    data: Path | None,
    out: Path,
    form: Form,
    calibration: Sequence[Image] = (),
) -> Card:
    """`original` is what the graph was made from, against which any loss is measured.

    INT8 is calibrated on the training photos, or on the `calibration` pictures, which are at the model's scale.
    """
    for_gpu = form.target == "tensorrt"
    precision = form.precision or ("fp16" if for_gpu else "int8")
    if precision == "fp16" and not for_gpu:
        raise PicklineError("A CPU gains nothing from fp16. Give --target tensorrt, or another --precision.")
    if precision == "int8" and not data:
        raise PicklineError("INT8 is calibrated and checked on labelled photos. Give --data.")
    learn, check = hold_out(read_dataset(data, "train")) if data else (None, None)
    card = original.card
    if learn and precision == "int8":
        pictures = calibration or [_as_seen(photo, card) for photo in learn.photos[:CALIBRATION_PHOTOS]]
        graph = _calibrated(graph, card, pictures, "tensorrt" if for_gpu else installed()[0])
    elif precision == "fp16":
        graph = in_half(graph)
    candidates = form.candidates if for_gpu and card.task == "detect" and not original.gives_rows else None
    if candidates:
        graph = keep_best(graph, len(card.materials), candidates)
    card = card.model_copy(update={"precision": precision, "target": form.target, "candidates": candidates})
    runners = [Runner(described(graph, card), runtime) for runtime in (["onnxruntime"] if for_gpu else installed())]
    if check:
        card = card.model_copy(update={"held_out": _checked_accuracy(original, runners, check)})
    for runner in () if check else runners:
        if fault := difference(original, runner, pictures_for(card, card.input_size or WINDOW, None)):
            raise PicklineError(
                f"Refused: on pictures of the twin, {fault}. Nothing was written. Try --precision fp32."
            )
    write_whole(out, described(graph, card).onnx)
    return card


def _checked_accuracy(original: Predictor, runners: list[Runner], check: Dataset) -> Accuracy:
    """The lowest on any runtime."""
    before, results = Evaluation.of(original, check).accuracy(), []
    for runner in runners:
        after = Evaluation.of(runner, check).accuracy()
        log.info("%s: %s", runner.runtime, _compared(before, after))
        if round(max(value - after.headline[name] for name, value in before.headline.items()), 6) > MOST_LOST:
            raise PicklineError(
                f"Refused: on {runner.runtime} the {runner.card.precision} export loses over {MOST_LOST * 100:g} point "
                f"on {after.photos} held-out photos ({_compared(before, after)}). Nothing was written.\n"
                "Export with --precision fp32, or train for longer."
            )
        results.append(after)
    return min(results, key=lambda result: list(result.headline.values()))


def _calibrated(graph: onnx.ModelProto, card: Card, pictures: Sequence[Image], runtime: str) -> onnx.ModelProto:
    model = described(graph, card)
    log.info("Calibrating on %d training pictures", len(pictures))
    tensors = (input_tensor(model, picture) for picture in pictures)
    return quantise(graph, tensors, runtime, gently=card.names_close_ups)


def _as_seen(photo: Photo, card: Card) -> Image:
    """A classifier sees a piece, and of a photo that is taken in tiles, the surroundings of a piece will do."""
    image, first = read_photo(photo.path), next(iter(photo.labels), Label("", (0, 0, *photo.size)))
    if card.names_close_ups and card.input_size:
        return close_up_of(photo, first, image, card.input_size)
    if card.zoom:
        return warp(image, framing(first.box, 640, card.zoom), (640, 640), PADDING)
    return resize(image, card.size_for_photo(photo.size))


def described(graph: onnx.ModelProto, card: Card) -> Model:
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    onnx.helper.set_model_props(graph, metadata | {METADATA_KEY: card.model_dump_json()})
    return Model.parse(graph.SerializeToString(), "The export")


def _compared(before: Accuracy, after: Accuracy) -> str:
    return ", ".join(f"{name} {value:.3f} to {after.headline[name]:.3f}" for name, value in before.headline.items())
