"""A training run's plan, and the other files in its folder."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pickline.errors import PicklineError
from pickline_train.data.scenes import SCENES_PER_PHOTO, SceneSettings
from pickline_train.networks.architecture import Architecture
from pickline_train.request import Loss

PLAN_FILE = "plan.json"
START_FILE = "start.safetensors"
RELABELLED_FILE = "relabelled.json"
TOKENS_FILE = "teacher.npy"
RATE_FILE = "learning-rate.txt"


class Plan(BaseModel):
    """All the settings of a training run. It is saved in the run's folder, for resuming and for GPU workers."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    data: Path
    architecture: Architecture
    epochs: int = Field(ge=1)
    scenes: int = Field(SCENES_PER_PHOTO, ge=1)
    """For each photo, in one epoch."""
    batch: int = Field(16, ge=2)
    photo_side: int = Field(608, ge=64, le=4096)
    zoom: float | None = Field(None, gt=0, le=4)
    """If set, photos are resized by this factor instead."""
    crop: int = Field(256, ge=64, le=2048, multiple_of=32)
    photo_mm_per_px: float | None = Field(None, gt=0)
    credit: str = ""
    seed: int = 0
    init: Path | None = None
    """Weights to start from."""
    gflops: float | None = None
    latency_ms: float | None = None
    """With either budget, `init` is pruned to it, and then teaches the pruned network."""
    any_light: bool = False
    """Exposure varies by over a stop, and not by a fifth."""
    distil: bool = False
    """A classifier learns DINOv2's features too."""
    clean_labels: bool = False
    loss: Loss = "focal"
    inputs: str = ""
    """A digest of the labels and of `init`, so that a run is resumed only on what it began with."""

    @model_validator(mode="before")
    @classmethod
    def _drop_retired_keys(cls, fields: Any) -> Any:
        """Stored plans may have `remember`, which has no effect."""
        if not isinstance(fields, dict):
            return fields
        return {key: value for key, value in fields.items() if key != "remember"}

    @classmethod
    def read(cls, folder: Path) -> "Plan":
        try:
            return cls.model_validate_json((folder / PLAN_FILE).read_bytes())
        except (OSError, ValidationError) as error:
            raise PicklineError(
                f"{folder / PLAN_FILE} is missing, damaged or from a newer pickline, so the run cannot be resumed.\n"
                "Give another --out to start a new one."
            ) from error

    @property
    def prunes(self) -> bool:
        return bool(self.gflops or self.latency_ms)

    @property
    def scene_settings(self) -> SceneSettings:
        return SceneSettings(self.crop, self.photo_side, self.zoom, self.scenes, self.any_light)
