"""What a training run is asked to do. It is saved in the run's folder, for resuming and for GPU workers."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from pickline_train.network import Architecture

PLAN_FILE = "plan.json"
STATE_FILE = "resume.pt"
WEIGHTS_FILE = "weights.safetensors"


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: int = 1
    data: Path
    architecture: Architecture
    epochs: int = Field(ge=1)
    batch: int = Field(ge=2)
    photo_side: int = Field(ge=64, le=4096)
    crop: int = Field(ge=64, le=2048, multiple_of=32)
    photo_mm_per_px: float | None = Field(gt=0)
    credit: str
    seed: int
