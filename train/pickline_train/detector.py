"""Starts or resumes the training of a detector."""

import logging
from pathlib import Path
from typing import Any

import torch

from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.vision.card import Card
from pickline_train.cpu import use_cpu_fully
from pickline_train.plan import PLAN_FILE, STATE_FILE, WEIGHTS_FILE, Plan
from pickline_train.trainer import Trainer
from pickline_train.weights import Weights

log = logging.getLogger(__name__)


def train_detector(folder: Path, device: str | None, threads: int | None, **options: Any) -> tuple[Path, Card]:
    """Trains to the `Plan` that the options describe. Returns the best weights' file and their card."""
    plan = Plan(**options)
    if _epochs_done(folder, plan) < plan.epochs:
        write_whole(folder / PLAN_FILE, plan.model_dump_json(indent=2).encode())
        trainer = Trainer(overrides=recipe(folder, plan, device))
        use_cpu_fully(threads)
        trainer.add_callback("on_fit_epoch_end", _report)
        trainer.train()
    return folder / WEIGHTS_FILE, Weights.load(folder / WEIGHTS_FILE).card


def recipe(folder: Path, plan: Plan, device: str | None) -> dict[str, Any]:
    """Ultralytics' settings for a plan. With no device named, every GPU is used, or else the CPU."""
    gpus = [str(number) for number in range(torch.cuda.device_count())]
    device = device or ",".join(gpus) or "cpu"
    on_gpu = device != "cpu"
    if on_gpu and not set(device.split(",")) <= set(gpus):
        raise PicklineError(f"--device is {device}. Give cpu, or some of the GPUs here: {','.join(gpus) or 'none'}.")
    return {
        "model": "fe-yolo",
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
        "optimizer": "AdamW",
        "lr0": 0.005,
        "cos_lr": True,
        "momentum": 0.9,
        "weight_decay": 0.03,
        "warmup_epochs": 2,
        "warmup_bias_lr": 0.0,
        "cls": 1.0,
        "close_mosaic": plan.epochs // 10,
        "patience": 0,
        "deterministic": False,
        "plots": False,
    }


def _epochs_done(folder: Path, plan: Plan) -> int:
    if not (folder / STATE_FILE).exists():
        return 0
    earlier = Plan.model_validate_json((folder / PLAN_FILE).read_bytes())
    if changed := [f"{name} was {value}" for name, value in earlier if value != getattr(plan, name)]:
        raise PicklineError(
            f"{folder} holds a run with other settings: {'; '.join(changed)}.\n"
            "Give the same settings to resume it, or another --out to start a new one."
        )
    return int(torch.load(folder / STATE_FILE, "cpu", weights_only=True)["epoch"]) + 1


def _report(trainer: Trainer) -> None:
    log.info("Held out: mAP50 %(map50).3f, mAP50-95 %(map50_95).3f", trainer.metrics)
