"""Starts or resumes a training run."""

import csv
import hashlib
import json
import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from pickline.datasets.labels import Dataset
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.teaching.as_dataset import is_examples_file
from pickline.vision.card import Card
from pickline_train.checkpoints import load_state
from pickline_train.cpu import use_cpu_fully
from pickline_train.data.label_cleaning import doubtful_labels
from pickline_train.request import Compute, NetworkChoice, TrainingOptions
from pickline_train.training.plan import PLAN_FILE, RELABELLED_FILE, START_FILE, TOKENS_FILE, Plan
from pickline_train.training.planning import plan_from
from pickline_train.training.settings import devices_for, settings_for
from pickline_train.training.start import starting_weights, training_photos
from pickline_train.training.tasks import TRAINING_TASKS
from pickline_train.weights import WEIGHTS_FILE, read_header

log = logging.getLogger(__name__)

MOST_CLASSES = 254


def train(network: NetworkChoice, options: TrainingOptions, folder: Path, compute: Compute) -> tuple[Path, Card]:
    """Returns the best weights' file and their card. `options.data` is a dataset, or a file of examples."""
    if is_examples_file(options.data):
        options = replace(options, data=TRAINING_TASKS[network.task].dataset_from_examples(options.data, folder))
    return carry_out(plan_from(network, options), folder, compute)


def carry_out(plan: Plan, folder: Path, compute: Compute) -> tuple[Path, Card]:
    dataset = training_photos(plan)
    plan = plan.model_copy(update={"inputs": _digest(dataset, plan.init)})
    devices = devices_for(plan, compute.device)
    done = _epochs_done(folder, plan)
    if done:
        log.info("%s has done %d of its %d epochs already", folder, done, plan.epochs)
    else:
        use_cpu_fully(compute.threads)
        _prepare(plan, hold_out(dataset)[0], folder, devices[0], compute.threads)
    if done < plan.epochs:
        trainer = TRAINING_TASKS[plan.architecture.task].trainer(overrides=settings_for(plan, folder, devices, done))
        use_cpu_fully(compute.threads)
        trainer.train()
        (folder / TOKENS_FILE).unlink(missing_ok=True)
    return folder / WEIGHTS_FILE, read_header(folder / WEIGHTS_FILE)[1]


def curve_of(folder: Path) -> dict[str, list[float]]:
    """After each epoch: the steps so far, the training loss, and the figure on the held-out photos."""
    plan = Plan.read(folder)
    _, card = read_header(folder / WEIGHTS_FILE)
    assert card.held_out
    figure = next(iter(card.held_out.headline))
    steps = math.ceil(plan.scenes * card.training_data[-1].photos / plan.batch)
    # An epoch that was cut short by a stop may be there twice.
    rows = {int(row["epoch"]): row for row in csv.DictReader((folder / "log/results.csv").read_text().splitlines())}
    return {
        "steps": [epoch * steps for epoch in rows],
        "loss": [round(sum(float(row[key]) for key in row if key.startswith("train/")), 4) for row in rows.values()],
        "held_out": [float(row[figure]) for row in rows.values()],
    }


def _digest(dataset: Dataset, init: Path | None) -> str:
    """The outlines have a part of their own, since the plans of release 0.1.0 hold only the first."""
    outlines = hashlib.sha256()
    for photo in dataset.photos:
        for label in photo.labels:
            outlines.update(json.dumps([part.round(2).tolist() for part in label.polygons]).encode())
    return f"{_digest_of_boxes(dataset, init)}-{outlines.hexdigest()[:16]}"


def _digest_of_boxes(dataset: Dataset, init: Path | None) -> str:
    labels: list[Any] = [
        (photo.path.name, [(label.material, label.box) for label in photo.labels]) for photo in dataset.photos
    ]
    labels += [(photo.path.name, photo.cluster) for photo in dataset.photos if photo.cluster is not None]
    weights = init.read_bytes() if init else b""
    return hashlib.sha256(json.dumps(labels).encode() + weights).hexdigest()[:16]


def _prepare(plan: Plan, dataset: Dataset, folder: Path, device: torch.device, threads: int | None) -> None:
    """Fills the run's folder with all that the trainer needs. `dataset` is without the held-out photos."""
    if (folder / WEIGHTS_FILE).exists() and not (folder / PLAN_FILE).exists():
        raise PicklineError(f"{folder} holds weights already. Give another --out.")
    task = TRAINING_TASKS[plan.architecture.task]
    _check_materials(dataset, plan)
    task.check(dataset, plan)
    start = starting_weights(plan, task.card(plan, dataset), dataset, threads)
    start.save(folder / START_FILE)
    task.prepare(start.network, dataset, plan, folder, device)
    if plan.clean_labels:
        changes = doubtful_labels(dataset)
        write_whole(folder / RELABELLED_FILE, json.dumps(changes, indent=1).encode())
        log.info("%d pieces are model-labelled for this run: see %s", len(changes), folder / RELABELLED_FILE)
    write_whole(folder / PLAN_FILE, plan.model_dump_json(indent=2).encode())


def _check_materials(dataset: Dataset, plan: Plan) -> None:
    unseen = set(dataset.materials) - {label.material for photo in dataset.photos for label in photo.labels}
    if unseen:
        raise PicklineError(f"{plan.data}: {', '.join(sorted(unseen))} is only in held-out photos. Label more of it.")
    if len(dataset.materials) > MOST_CLASSES:
        raise PicklineError(f"{plan.data} has {len(dataset.materials)} materials. The most is {MOST_CLASSES}.")


def _epochs_done(folder: Path, plan: Plan) -> int:
    state = load_state(folder)
    if state is None:
        return 0
    earlier = Plan.read(folder)
    changed = [f"{name} was {value}" for name, value in earlier if name != "inputs" and value != getattr(plan, name)]
    if earlier.inputs not in (plan.inputs, plan.inputs.partition("-")[0]):
        changed.append("the labels or the starting weights differed")
    if changed:
        raise PicklineError(
            f"{folder} holds a run with other settings: {'; '.join(changed)}.\n"
            "Give the same settings to resume it, or another --out to start a new one."
        )
    return int(state["epoch"]) + 1
