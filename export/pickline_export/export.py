"""Writes a model file, but only one that has kept its accuracy on the device's own code."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from pickline.arrays import Image, Size
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.vision.accuracy import Accuracy
from pickline.vision.card import METADATA_KEY, Card
from pickline.vision.model import Model
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner, input_tensor
from pickline.vision.runtimes.selection import installed
from pickline_export.for_tensorrt import in_half, keep_best
from pickline_export.parity import difference, pictures_for
from pickline_export.quantise import is_quantised, quantise
from pickline_export.tasks import EXPORT_TASKS
from pickline_export.third_party import load_any

log = logging.getLogger(__name__)

MOST_LOST = 0.01
CALIBRATION_PHOTOS = 128
CANDIDATES = 1024
"""A piece takes about ten."""
WINDOW: Size = (384, 320)
"""The input for a typical belt window, of 640 by 512 mm."""


@dataclass(frozen=True, slots=True)
class Form:
    """The form of an exported file: what will run it, and in which precision."""

    target: str = "cpu"
    precision: str | None = None
    """By default INT8 for a CPU, and FP16 for TensorRT."""
    candidates: int = CANDIDATES
    """The boxes that a detector for TensorRT returns."""

    @property
    def for_gpu(self) -> bool:
        return self.target == "tensorrt"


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
    card = _card_for(original, form, data)
    split = hold_out(read_dataset(data, "train")) if data else None
    if split and card.precision == "int8":
        graph = _in_int8(graph, original.card, calibration or _calibration_pictures(split[0], card), form)
    elif card.precision == "fp16":
        graph = in_half(graph)
    if card.candidates:
        graph = keep_best(graph, len(card.materials), card.candidates)
    runtimes = ["onnxruntime"] if form.for_gpu else installed()
    runners = [Runner(described(graph, card), runtime) for runtime in runtimes]
    if split:
        card = card.model_copy(update={"held_out": _checked_accuracy(original, runners, split[1])})
    else:
        _require_parity(original, runners)
    write_whole(out, described(graph, card).onnx)
    return card


def described(graph: onnx.ModelProto, card: Card) -> Model:
    """The graph as a model, with the card in its metadata."""
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    onnx.helper.set_model_props(graph, metadata | {METADATA_KEY: card.model_dump_json()})
    return Model.parse(graph.SerializeToString(), "The export")


def _card_for(original: Predictor, form: Form, data: Path | None) -> Card:
    precision = form.precision or ("fp16" if form.for_gpu else "int8")
    if precision == "fp16" and not form.for_gpu:
        raise PicklineError("A CPU gains nothing from fp16. Give --target tensorrt, or another --precision.")
    if precision == "int8" and not data:
        raise PicklineError("INT8 is calibrated and checked on labelled photos. Give --data.")
    keeps_best = form.for_gpu and EXPORT_TASKS[original.card.task].has_candidates and not original.gives_rows
    candidates = form.candidates if keeps_best else None
    return original.card.model_copy(update={"precision": precision, "target": form.target, "candidates": candidates})


def _calibration_pictures(dataset: Dataset, card: Card) -> list[Image]:
    return [EXPORT_TASKS[card.task].calibration_picture(photo, card) for photo in dataset.photos[:CALIBRATION_PHOTOS]]


def _in_int8(graph: onnx.ModelProto, card: Card, pictures: Sequence[Image], form: Form) -> onnx.ModelProto:
    model = described(graph, card)
    log.info("Calibrating on %d training pictures", len(pictures))
    tensors = (input_tensor(model, picture) for picture in pictures)
    runtime = "tensorrt" if form.for_gpu else installed()[0]
    return quantise(graph, tensors, runtime, gptq=EXPORT_TASKS[card.task].needs_gptq)


def _checked_accuracy(original: Predictor, runners: list[Runner], held_out: Dataset) -> Accuracy:
    """The lowest on any runtime."""
    before = Evaluation.of(original, held_out).accuracy()
    results = []
    for runner in runners:
        after = Evaluation.of(runner, held_out).accuracy()
        log.info("%s: %s", runner.runtime, _compared(before, after))
        lost = max(value - after.headline[name] for name, value in before.headline.items())
        if round(lost, 6) > MOST_LOST:
            raise PicklineError(
                f"Refused: on {runner.runtime} the {runner.card.precision} export loses over {MOST_LOST * 100:g} point "
                f"on {after.photos} held-out photos ({_compared(before, after)}). Nothing was written.\n"
                "Export with --precision fp32, or train for longer."
            )
        results.append(after)
    return min(results, key=lambda result: list(result.headline.values()))


def _require_parity(original: Predictor, runners: list[Runner]) -> None:
    """The check where there are no labelled photos."""
    for runner in runners:
        fault = difference(original, runner, pictures_for(runner.card, runner.card.input_size or WINDOW, None))
        if fault:
            raise PicklineError(f"Refused: on drawn pictures, {fault}. Nothing was written. Try --precision fp32.")


def _compared(before: Accuracy, after: Accuracy) -> str:
    return ", ".join(f"{name} {value:.3f} to {after.headline[name]:.3f}" for name, value in before.headline.items())
