"""What the daemon and a picker say to each other."""

import time
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Message(BaseModel):
    """Unknown fields are ignored, so that either side can grow."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Pick(Message):
    """Enough for a robot that knows nothing else: the grasp point is at (x_mm, y_mm) at due_unix_ms."""

    id: str
    """The piece's id: `<run_id>-<number>`."""
    run_id: str
    """12 hexadecimal digits."""
    revision: int
    """Starts at 0. Among the picks and cancels of one id, the highest wins."""
    material: str
    bin: int
    belt_mm: float
    x_mm: float
    y_mm: float
    due_unix_ms: int
    expires_unix_ms: int
    """After this the pick is void."""
    speed_mm_s: float
    angle_deg: float
    """Direction in which the gripper's jaws close, from +x toward +y."""
    opening_mm: float


class Cancel(Message):
    id: str
    run_id: str
    revision: int
    reason: str


class Outcome(Message):
    id: str
    result: Literal["picked", "missed", "late", "cancelled"]
    """`late` and `cancelled` mean that the picker did not touch the piece."""


class PickerState(Message):
    ready: bool
    unix_ms: float | None = None
    """The picker's clock when it sent this. A last will has none."""


def unix_ms() -> int:
    return time.time_ns() // 1_000_000
