"""Teaches a detector new materials from batches of them."""

import json
import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pickline.daemon.batches import pictures_of
from pickline.daemon.config import Config
from pickline.daemon.config_file import load_config, with_state_dir
from pickline.daemon.swapper import as_switched
from pickline.daemon.switchboard import is_running
from pickline.datasets.evaluate import Trial
from pickline.datasets.labels import Dataset
from pickline.datasets.read import read_dataset
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.photos import photos_in
from pickline.vision.accuracy import BoxAccuracy
from pickline.vision.card import Card
from pickline.vision.model import Model, shipped_names
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner
from pickline_train.handover import export_weights
from pickline_train.lesson import labelled, sheet_of, write_lesson
from pickline_train.plan import SCENES_PER_PHOTO
from pickline_train.run import train
from pickline_train.weights import Weights

log = logging.getLogger(__name__)

BATCH, LARGEST_PX, LEAST_SCALE = 16, 80, 0.6


def teach(
    sources: Mapping[str, str | None],
    line_file: Path | None,
    keep: Path | None,
    init: str | None,
    out: Path,
    seconds: float,
    steps: int,
    target: str,
    device: str | None,
    threads: int | None,
) -> dict[str, Any]:
    line = with_state_dir(load_config(line_file), line_file) if line_file else None
    init, data, asked = init or _weights_of(line), out / "pictures", out / "lesson.json"
    known, contents = Weights.load(init), [_contents(source) for source in sources.values()]
    known.require("detect", init)
    lesson, watched = json.dumps([sources, *contents, str(keep), init]), not all(contents)
    if asked.exists() and (asked.read_text() != lesson or (watched and (out / "model.onnx").exists())):
        raise PicklineError(f"{out} holds an earlier lesson. Give another --out.")
    if asked.exists():
        log.info("Going on with the pictures in %s. For a new batch, give another --out.", data)
    else:
        if (
            line
            and None in sources.values()
            and is_running(line.state_dir)
            and not line.camera.source.startswith("rtsp")
        ):
            raise PicklineError(f"{line.name} is running, and has the camera. Stop it first.")
        kept = read_dataset(keep, "train") if keep else None
        batches = {
            name: labelled(name, pictures_of(source, line, known.card, seconds)) for name, source in sources.items()
        }
        write_whole(out / "sheet.png", sheet_of(batches))
        log.info("%s shows what was taken. If it is wrong, stop now, and delete %s.", out / "sheet.png", out)
        write_lesson(data, batches, known, kept)
        write_whole(asked, lesson.encode())
    dataset = read_dataset(data, "train")
    learn, check = hold_out(dataset)
    epochs = math.ceil(steps * BATCH / (SCENES_PER_PHOTO * len(learn.photos)))
    options = {"data": data.resolve(), "init": init, "epochs": epochs, "batch": BATCH, "remember": True}
    # The pictures are at the old model's scale. With photos to keep, their small pieces need it to stay so.
    options |= {"photo_mm_per_px": known.card.mm_per_px, "photo_side": None if keep else _side_for(learn, known.card)}
    weights, _ = train(
        out, device, threads, {"task": "detect"}, **options, credit="Automatic labels, by pickline teach."
    )
    try:
        export_weights(weights, data, out / "model.onnx", target=target)
    except PicklineError as error:  # on so few held-out pieces, one of them can be over the limit
        log.warning("%s Exporting in FP32 instead, which is slower.", str(error).splitlines()[0])
        export_weights(weights, data, out / "model.onnx", target=target, precision="fp32")
    write_whole(out / "model.safetensors", weights.read_bytes())
    taught = Runner(Model.load(out / "model.onnx"), "onnxruntime")
    figures = {name: _figures(name, f".batch-{n}", dataset, check, known, taught) for n, name in enumerate(sources)}
    return {"model": str(out / "model.onnx"), "sheet": str(out / "sheet.png"), "materials": figures}


def _side_for(lesson: Dataset, known: Card) -> int:
    """A pruned network cannot span large pieces, so it is shown them smaller."""
    boxes = np.array([label.box for photo in lesson.photos if ".batch-" in photo.path.name for label in photo.labels])
    large_px = np.percentile((boxes[:, 2:] - boxes[:, :2]).max(axis=1), 90)
    return round(known.photo_side * float(np.clip(LARGEST_PX / large_px, LEAST_SCALE, 1)))


def _contents(source: str | None) -> list[tuple[str, int]]:
    """Nothing, for a camera."""
    files = photos_in(Path(source)) if source else []
    return [(file.name, file.stat().st_size) for file in files if file.is_file()]


def _weights_of(line: Config | None) -> str:
    if line is None:
        return "detector"
    file = as_switched(line).model.file
    if file not in shipped_names() and not Path(file).with_suffix(".safetensors").exists():
        raise PicklineError(f"The line's model, {file}, has no .safetensors file beside it. Give its run as --init.")
    return file if file in shipped_names() else str(Path(file).with_suffix(".safetensors"))


def _figures(material: str, ending: str, whole: Dataset, check: Dataset, *models: Predictor) -> dict[str, Any]:
    taken, held = ([photo for photo in each.photos if photo.path.stem.endswith(ending)] for each in (whole, check))
    counts = [sum(len(photo.labels) for photo in photos) for photos in (taken, held)]
    scores = []
    for model in models:
        accuracy = Trial.of(model, replace(check, photos=tuple(held))).accuracy() if counts[1] else None
        assert accuracy is None or isinstance(accuracy, BoxAccuracy)
        own = (
            [each.map50 for name, each in accuracy.by_material.items() if name.casefold() == material.casefold()]
            if accuracy
            else []
        )
        scores.append(round(own[0], 3) if own else None)
    return dict(zip(("pieces", "held_out", "map50_before", "map50"), (*counts, *scores), strict=True))
