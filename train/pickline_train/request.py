"""What a user asks of a training run, before the defaults are filled in. It needs no training library."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Activation = Literal["relu", "silu"]
Loss = Literal["focal", "weighted"]


@dataclass(frozen=True, slots=True)
class Compute:
    """The processors that training may use."""

    device: str | None = None
    """`cpu`, or GPU numbers such as `0,1`. None is every GPU, or the CPU where there is none."""
    threads: int | None = None


@dataclass(frozen=True, slots=True)
class NetworkChoice:
    """The network that was asked for. None leaves the choice to the task, or to the model that training starts from."""

    task: Literal["detect", "segment", "instances", "classify"]
    name: str | None = None
    width: float | None = None
    activation: Activation | None = None
    side: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class TrainingOptions:
    """The options of a training run. `Plan` describes each, and gives the default of those that are None."""

    data: Path
    epochs: int
    init: str | Path | None = None
    """A run's folder, its weights, or a shipped model's name."""
    scenes: int | None = None
    batch: int | None = None
    photo_side: int | None = None
    zoom: float | None = None
    crop: int | None = None
    photo_mm_per_px: float | None = None
    credit: str = ""
    seed: int = 0
    gflops: float | None = None
    latency_ms: float | None = None
    any_light: bool = False
    distil: bool = False
    clean_labels: bool = False
    loss: Loss = "focal"
