"""Starts or resumes a training run."""

import csv
import hashlib
import json
import logging
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from pickline.datasets.labels import Dataset
from pickline.datasets.masks import require_outlines
from pickline.datasets.metrics.evaluate import require_boxes
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.vision.card import UNKNOWN, Card
from pickline_train.cpu import use_cpu_fully
from pickline_train.data.label_cleaning import doubtful_labels
from pickline_train.networks.architecture import LARGE, TRANSFORMERS
from pickline_train.networks.classifiers import Classifier
from pickline_train.request import Compute, NetworkChoice, TrainingOptions
from pickline_train.training.classifier_trainer import ClassifierTrainer, prepare_classifier
from pickline_train.training.plan import PLAN_FILE, RELABELLED_FILE, START_FILE, STATE_FILE, TOKENS_FILE, Plan
from pickline_train.training.planning import plan_from
from pickline_train.training.start import starting_weights, training_photos
from pickline_train.training.trainer import Trainer
from pickline_train.weights import WEIGHTS_FILE, Weights

log = logging.getLogger(__name__)

MOST_CLASSES = 254


def train(network: NetworkChoice, options: TrainingOptions, folder: Path, compute: Compute) -> tuple[Path, Card]:
    return carry_out(plan_from(asdict(network), asdict(options)), folder, compute.device, compute.threads)


def carry_out(plan: Plan, folder: Path, device: str | None, threads: int | None) -> tuple[Path, Card]:
    """Returns the best weights' file and their card."""
    dataset = training_photos(plan)
    plan = plan.model_copy(update={"inputs": _digest(dataset, plan.init)})
    done, settings = _epochs_done(folder, plan), recipe(folder, plan, device)
    if done:
        log.info("%s has done %d of its %d epochs already", folder, done, plan.epochs)
    else:
        use_cpu_fully(threads)
        _prepare(plan, hold_out(dataset)[0], folder, settings["device"], threads)
    if done < plan.epochs:
        trainer = (ClassifierTrainer if plan.architecture.task == "classify" else Trainer)(overrides=settings)
        use_cpu_fully(threads)
        trainer.add_callback("on_fit_epoch_end", _report)
        trainer.train()
        (folder / TOKENS_FILE).unlink(missing_ok=True)
    return folder / WEIGHTS_FILE, Weights.load(folder / WEIGHTS_FILE).card


def curve_of(folder: Path) -> dict[str, list[float]]:
    """After each epoch: the steps so far, the training loss, and the figure on the held-out photos."""
    plan, card = Plan.model_validate_json((folder / PLAN_FILE).read_bytes()), Weights.load(folder / WEIGHTS_FILE).card
    assert card.held_out
    steps = math.ceil(plan.scenes * card.training_data[-1].photos / plan.batch)
    # An epoch that was cut short by a stop may be there twice.
    rows = {int(row["epoch"]): row for row in csv.DictReader((folder / "log/results.csv").read_text().splitlines())}
    return {
        "steps": [epoch * steps for epoch in rows],
        "loss": [round(sum(float(row[key]) for key in row if key.startswith("train/")), 4) for row in rows.values()],
        "held_out": [float(row[next(iter(card.held_out.headline))]) for row in rows.values()],
    }


def _digest(dataset: Dataset, init: Path | None) -> str:
    labels: list[Any] = [
        (photo.path.name, [(label.material, label.box) for label in photo.labels]) for photo in dataset.photos
    ]
    labels += [(photo.path.name, photo.cluster) for photo in dataset.photos if photo.cluster is not None]
    return hashlib.sha256(json.dumps(labels).encode() + (init.read_bytes() if init else b"")).hexdigest()[:16]


def _prepare(plan: Plan, learn: Dataset, folder: Path, device: str, threads: int | None) -> None:
    if (folder / WEIGHTS_FILE).exists() and not (folder / PLAN_FILE).exists():
        raise PicklineError(f"{folder} holds weights already. Give another --out.")
    _check(learn, plan)
    start = starting_weights(plan, learn, threads)
    start.save(folder / START_FILE)
    if isinstance(start.network, Classifier):
        prepare_classifier(start.network, learn, plan, folder, device)
    if plan.clean_labels:
        changes = doubtful_labels(learn)
        write_whole(folder / RELABELLED_FILE, json.dumps(changes, indent=1).encode())
        log.info("%d pieces are model-labelled for this run: see %s", len(changes), folder / RELABELLED_FILE)
    write_whole(folder / PLAN_FILE, plan.model_dump_json(indent=2).encode())


def _check(learn: Dataset, plan: Plan) -> None:
    if unseen := set(learn.materials) - {label.material for photo in learn.photos for label in photo.labels}:
        raise PicklineError(f"{plan.data}: {', '.join(sorted(unseen))} is only in held-out photos. Label more of it.")
    if len(learn.materials) > MOST_CLASSES:
        raise PicklineError(f"{plan.data} has {len(learn.materials)} materials. The most is {MOST_CLASSES}.")
    if plan.architecture.task != "classify":
        require_boxes(learn.photos)
    elif len(learn.materials) < 2 or UNKNOWN in map(str.casefold, learn.materials):
        raise PicklineError(f"{plan.data}: a classifier needs two materials or more, and none called {UNKNOWN}.")
    for photo in learn.photos if plan.architecture.task in ("segment", "instances") else ():
        require_outlines(photo)


def recipe(folder: Path, plan: Plan, device: str | None) -> dict[str, Any]:
    """Ultralytics' settings for a plan. With no device named, every GPU is used, or else the CPU."""
    gpus = [str(number) for number in range(torch.cuda.device_count())]
    device = device or ",".join(gpus) or "cpu"
    on_gpu = device != "cpu"
    if on_gpu and not set(device.split(",")) <= set(gpus):
        raise PicklineError(f"--device is {device}. Give cpu, or some of the GPUs here: {','.join(gpus) or 'none'}.")
    return {
        "model": "pickline",
        "data": str((folder / PLAN_FILE).resolve()),
        "save_dir": str((folder / "log").resolve()),
        "device": device,
        # Ultralytics checks FP16 with a model that it downloads, so it is BF16 or float.
        "amp": "bf16" if on_gpu and torch.cuda.is_bf16_supported(including_emulation=False) else False,
        "epochs": plan.epochs,
        "batch": plan.batch,
        "nbs": plan.batch,
        "imgsz": plan.crop,
        "seed": plan.seed,
        "lr0": _learning_rate(plan),
        "cos_lr": True,
        "momentum": 0.9,
        "weight_decay": 0.03,
        "warmup_epochs": min(2, plan.epochs / 10),
        "warmup_bias_lr": 0.0,
        "cls": 2.5,
        "close_mosaic": plan.epochs // 10,
        "patience": 0,
        "deterministic": False,
        "plots": False,
    }


def _learning_rate(plan: Plan) -> float:
    """The more a network knows at the start, the more gently it is moved."""
    base = plan.architecture.base
    if base == "dinov2":
        return 0.003
    if base in LARGE:
        return 0.0001 if base in TRANSFORMERS else 0.0003
    if base == "timm":
        return 0.0005
    return 0.003 if base == "lr-aspp" else 0.006 if plan.init else 0.01


def _epochs_done(folder: Path, plan: Plan) -> int:
    if not (folder / STATE_FILE).exists():
        return 0
    earlier = Plan.model_validate_json((folder / PLAN_FILE).read_bytes())
    if changed := [
        f"{name} was {value}" if name != "inputs" else "the labels or the starting weights differed"
        for name, value in earlier
        if value != getattr(plan, name)
    ]:
        raise PicklineError(
            f"{folder} holds a run with other settings: {'; '.join(changed)}.\n"
            "Give the same settings to resume it, or another --out to start a new one."
        )
    return int(torch.load(folder / STATE_FILE, "cpu", weights_only=True)["epoch"]) + 1


def _report(trainer: Trainer) -> None:
    log.info("Held out: %s", ", ".join(f"{name} {value:.3f}" for name, value in trainer.metrics.items()))
