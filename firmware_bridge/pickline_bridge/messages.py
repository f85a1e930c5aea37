"""What the daemon and a picker say to each other."""

import time
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Message(BaseModel):
    """Unknown fields are ignored, so that either side can grow."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    def as_json(self) -> str:
        return self.model_dump_json(exclude_none=True)


class Pulse(Message):
    """For an ejector row. It begins as the piece's front edge reaches the row."""

    first_lane: int
    """Lanes count from 0, from y = 0."""
    last_lane: int
    length_ms: float
    lead_ms: float
    """The valves' delay: switch them on and off this much earlier."""
    counts: int | None = None
    """If given, go by the encoder and not the clock: from the pick's count, for this many counts. Negative
    where the encoder counts down."""


class Pose(Message):
    """The grasp point on the belt's surface, in a calibrated picker's own frame and units."""

    x: float
    y: float
    z: float
    angle_deg: float
    """From its +x toward its +y."""


class Pick(Message):
    """Enough for a robot that knows nothing else: the grasp point is at (x_mm, y_mm) at due_unix_ms."""

    id: str
    """The piece's id: `<run_id>-<number>`."""
    run_id: str
    """12 hexadecimal digits."""
    revision: int
    """Among the picks and cancels of one id, the highest wins."""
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
    count: int | None = None
    """With an encoder: its raw count, unsigned, when the grasp point is at x_mm."""
    pulse: Pulse | None = None
    pose: Pose | None = None


class Cancel(Message):
    """Takes a pick back."""

    id: str
    run_id: str
    revision: int
    reason: str


class Outcome(Message):
    """How a pick ended."""

    id: str
    result: Literal["picked", "missed", "late", "cancelled"]
    """`late` and `cancelled` mean that the picker did not touch the piece."""
    revision: int | None = None
    """Of the pick or cancel that this answers."""

    @property
    def touched(self) -> bool:
        return self.result in ("picked", "missed")


class PickerState(Message):
    """Optional. A picker that sends it gets picks only while it is ready and its clock agrees."""

    ready: bool
    unix_ms: float | None = None
    """The picker's clock when it sent this. A last will has none."""
    stopped: bool = False
    """Its stop input is active. This disarms the whole line."""


class Heartbeat(Message):
    """Four times a second while the daemon's main loop turns. Without it, a picker should drop its picks."""

    armed: bool
    unix_ms: int


class EncoderCount(Message):
    """The belt's encoder, at least ten times a second."""

    count: int
    clock_ms: float | None = None
    """Any steady clock of the sender's, which takes the network's jitter out."""
    boot: int = 0
    """Should differ after each reset of the count or the clock."""


def unix_ms() -> float:
    return time.time_ns() / 1e6
