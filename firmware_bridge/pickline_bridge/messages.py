"""What the daemon and a picker say to each other."""

import time
from typing import Literal

from pydantic import BaseModel, ConfigDict

Result = Literal["picked", "missed", "late", "cancelled"]
RESULTS: tuple[Result, ...] = ("picked", "missed", "late", "cancelled")
"""A link that carries only numbers gives a result's place in this list."""
Vector = tuple[float, float, float]


class Message(BaseModel):
    """A JSON message. Unknown fields are ignored, so that either side can grow."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    def as_json(self) -> str:
        return self.model_dump_json(exclude_none=True)


class Pulse(Message):
    """The blast of an ejector row. It begins as the piece's front edge reaches the row."""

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
    """A pick's places at its due time, in a calibrated picker's own frame and units.

    x, y and z are the spot on the belt's surface under the grasp point. Send the gripper to `grasp`.
    """

    x: float
    y: float
    z: float
    angle_deg: float
    """The direction in which the jaws close, from the picker's +x toward its +y. It is within the picker's
    wrist_deg, or with no such key from 0 up to 180."""
    grasp: Vector | None = None
    """The grasp point, at its height. It lies on the belt if the piece's height is not known."""
    approach: Vector | None = None
    """The point over it from which the gripper goes down."""
    velocity: Vector | None = None
    """The belt's, in the picker's units a second."""


class Pick(Message):
    """An order to take one piece: its grasp point is at (x_mm, y_mm) at due_unix_ms."""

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
    """The direction in which the jaws close, from +x toward +y. It is from 0 up to 180, unless the picker's
    wrist_deg calls for the same direction half a turn on or back."""
    opening_mm: float
    """How wide to open the jaws. 0 for a suction cup and for an ejector."""
    count: int | None = None
    """With an encoder: its raw count, unsigned, when the grasp point is at x_mm."""
    pulse: Pulse | None = None
    pose: Pose | None = None
    gripper: Literal["jaws", "suction"] | None = None
    """What the grasp point was chosen for."""
    grasp_height_mm: float | None = None
    """Of the grasp point over the belt: the piece's surface for a suction cup, and halfway down for jaws."""
    approach_height_mm: float | None = None
    """A height over the belt at which the gripper clears the piece."""
    height_mm: float | None = None
    """Of the piece's top."""
    height_source: Literal["measured", "default"] | None = None
    """`default` means that the heights are the config's for this material. Absent if no height is known."""
    length_mm: float | None = None
    """The piece's extent along the belt."""
    width_mm: float | None = None
    """The piece's extent across the belt."""
    mass_kg: float | None = None
    """An estimate, if the config gives the material's weight."""
    score: float | None = None
    """From 0 to 1: how sure the line is of the material."""


class Cancel(Message):
    """An order that takes a pick back."""

    id: str
    run_id: str
    revision: int
    reason: str


class Outcome(Message):
    """A picker's report of how a pick ended."""

    id: str
    result: Result
    """`late` and `cancelled` mean that the picker did not touch the piece."""
    revision: int | None = None
    """Of the pick or cancel that this answers."""

    @property
    def touched(self) -> bool:
        return self.result in ("picked", "missed")


class PickerState(Message):
    """A picker's report of its condition. One that sends it gets picks only while it is ready and its clock agrees."""

    ready: bool
    unix_ms: float | None = None
    """The picker's clock when it sent this. A last will has none."""
    stopped: bool = False
    """Its stop input is active. This disarms the whole line, whatever else the message holds or lacks."""
    sender: str | None = None
    """Any text that differs between robots. It shows at once when two of them use one picker's name."""
    hears_heartbeat: bool | None = None
    """Whether a heartbeat has reached it in the last second. It shows when the broker passes nothing on."""


class Heartbeat(Message):
    """The daemon's sign of life, four times a second. Without it, a picker should drop its picks."""

    armed: bool
    unix_ms: int
    sender: str | None = None
    """Differs for each start of a daemon."""


class EncoderCount(Message):
    """A reading of the belt's encoder, at least ten times a second."""

    count: int
    clock_ms: float | None = None
    """Any steady clock of the sender's, which takes the network's jitter out."""
    boot: int = 0
    """Should differ after each reset of the count or the clock."""
    stopped: bool = False
    """The sender's stop input is active. This disarms the whole line."""


def unix_ms() -> float:
    return time.time_ns() / 1e6
