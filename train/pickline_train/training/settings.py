"""Ultralytics' settings for a plan, and the choice of the processors that carry it out."""

from pathlib import Path
from typing import Any

import torch

from pickline.errors import PicklineError
from pickline_train.muon import MOMENTUM, WEIGHT_DECAY
from pickline_train.networks.build import class_of
from pickline_train.training.plan import PLAN_FILE, Plan

LEAST_BATCH = 2
"""On each GPU, since batch norm cannot take less."""


def devices_for(plan: Plan, asked: str | None) -> list[torch.device]:
    """With none asked for, every GPU that the batch has pictures for, or else the CPU."""
    present = [str(number) for number in range(torch.cuda.device_count())]
    most = plan.batch // LEAST_BATCH
    if asked == "cpu" or not (asked or present):
        return [torch.device("cpu")]
    chosen = list(dict.fromkeys(asked.replace(" ", "").split(","))) if asked else present[:most]
    if not set(chosen) <= set(present):
        if not present:
            raise PicklineError(f"--device is {asked}, but torch finds no GPU. Leave --device out, to use the CPU.")
        raise PicklineError(f"--device is {asked}. Give cpu, or some of the GPUs here: {','.join(present)}.")
    if len(chosen) > most:
        raise PicklineError(
            f"A batch of {plan.batch} is too small to share among {len(chosen)} GPUs.\n"
            f"Give --batch {LEAST_BATCH * len(chosen)} or more, or fewer GPUs."
        )
    return [torch.device("cuda", int(number)) for number in chosen]


def settings_for(plan: Plan, folder: Path, devices: list[torch.device], epochs_done: int = 0) -> dict[str, Any]:
    architecture = plan.architecture
    return {
        "model": "pickline",
        "data": str((folder / PLAN_FILE).resolve()),
        "save_dir": str((folder / "log").resolve()),
        "device": ",".join(str(device.index) for device in devices if device.type == "cuda") or "cpu",
        "amp": False,  # see pickline_train.precision
        "epochs": plan.epochs,
        "batch": plan.batch,
        "nbs": plan.batch,
        "imgsz": plan.crop,
        # With the first seed again, a resumed run would repeat the scenes of its first epochs.
        "seed": plan.seed + 1000 * epochs_done,
        "lr0": class_of(architecture).learning_rate(architecture, fine_tuning=plan.init is not None),
        "cos_lr": True,
        "momentum": MOMENTUM,
        "weight_decay": WEIGHT_DECAY,
        "warmup_epochs": min(2, plan.epochs / 10),
        "warmup_bias_lr": 0.0,
        "cls": 2.5,
        "close_mosaic": plan.epochs // 10,
        "patience": 0,
        "deterministic": False,
        "plots": False,
    }
