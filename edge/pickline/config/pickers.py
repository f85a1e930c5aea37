"""The [[picker]] sections of a config."""

import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag, ValidationInfo, field_validator

from pickline.config.belt import FARTHEST_MM
from pickline.config.recipes import Bin
from pickline.config.robot_frame import RobotFrame
from pickline.config.settings import Name, Section
from pickline_bridge.address import Address


def _link_url(url: str) -> str:
    Address.parse(url)
    return url


def _ascending(stretch: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= stretch[0] < stretch[1] <= FARTHEST_MM:
        raise ValueError(f"the start must be less than the end, and both from 0 to {FARTHEST_MM}")
    return stretch


def _wrist_range(angles: tuple[float, float]) -> tuple[float, float]:
    if not -360 <= angles[0] <= angles[1] <= 360:
        raise ValueError("the least angle must come first, and both must be from -360 to 360")
    return angles


def _least_first(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] >= limits[1]:
        raise ValueError("the least must come first")
    return limits


def _two_directions(frame: "Frame") -> "Frame":
    if RobotFrame.of(frame) is None:
        raise ValueError("its last two points must be two different directions")
    return frame


Limits = Annotated[tuple[float, float], AfterValidator(_least_first)]
Stretch = Annotated[tuple[float, float], AfterValidator(_ascending)]
Point = tuple[float, float, float]
Frame = tuple[Point, Point, Point]


class GcodeConfig(Section):
    """The [picker.gcode] section: the layout of a machine on gcode://, in its own millimetres."""

    limits_mm: tuple[Limits, Limits, Limits] = Field(description="[least, most] for each of X, Y and Z")
    travel_z_mm: float = Field(description="the Z at which the gripper, with a piece in it, clears all on the belt")
    bins: dict[Bin, tuple[float, float]] = Field(
        min_length=1, description="the [X, Y] over each bin, as in { 1 = [-200, -40] }"
    )
    grip_ms: float = Field(100, ge=10, le=2000, description="how long the gripper needs to take hold")
    release_ms: float = Field(100, ge=0, le=5000, description="how long the gripper needs to let go")
    grip_pin: int | None = Field(None, ge=0, le=255, description="the number of Marlin's pin for the gripper")

    @field_validator("travel_z_mm")
    @classmethod
    def _within_z(cls, z_mm: float, info: ValidationInfo) -> float:
        limits = info.data.get("limits_mm")
        if limits and not limits[2][0] <= z_mm <= limits[2][1]:
            raise ValueError("it must be within limits_mm")
        return z_mm

    @field_validator("bins")
    @classmethod
    def _within_x_and_y(
        cls, bins: dict[int, tuple[float, float]], info: ValidationInfo
    ) -> dict[int, tuple[float, float]]:
        limits = info.data.get("limits_mm", ())
        for number, place in bins.items():
            if not all(least <= value <= most for value, (least, most) in zip(place, limits, strict=False)):
                raise ValueError(f"bin {number} must be within limits_mm")
        return bins


class PickerConfig(Section):
    """The keys that every kind of picker has."""

    kind: Literal["arm", "ejector"] = Field("arm", description="the kind of picker")
    name: Name
    url: Annotated[str, AfterValidator(_link_url)] = Field(description="the picker's link")
    across_mm: Stretch | None = Field(None, description="[start, end], across the belt from y = 0")
    payload_kg: float | None = Field(None, gt=0, description="the heaviest piece that the picker may take")
    reports_outcomes: bool = Field(True, description="true, or false for a picker that only listens")
    clearance_mm: float | None = Field(
        None, gt=0, le=4000, description="the height of the tallest piece that passes under the picker, in millimetres"
    )

    @property
    def address(self) -> Address:
        return Address.parse(self.url)


class ArmConfig(PickerConfig):
    """A robot that takes one piece at a time: an arm, a delta or a gantry."""

    reach_mm: Stretch = Field(description="[start, end], along the belt from the window's upstream edge")
    cycle_s: float = Field(gt=0, le=60, description="the shortest time from one grasp to the next, in seconds")
    lead_ms: float = Field(200, ge=0, le=10_000, description="how long before a grasp the picker needs its command")
    gripper: Literal["jaws", "suction"] = Field("jaws", description='"jaws" or "suction"')
    cup_mm: float | None = Field(
        None, gt=0, le=1000, validate_default=True, description="the suction cup's diameter, in millimetres"
    )
    wrist_deg: Annotated[tuple[float, float], AfterValidator(_wrist_range)] | None = Field(
        None, description="[least, most]: the angles to which the wrist can turn the jaws"
    )
    approach_mm: float = Field(
        50, ge=0, le=1000, description="how far above a piece's top the gripper moves in, in millimetres"
    )
    max_opening_mm: float | None = Field(None, gt=0, description="the widest that the gripper opens")
    frame: Annotated[Frame, AfterValidator(_two_directions)] | None = Field(
        None, description="what `pickline calibrate` writes: the belt's origin, and a millimetre along and across it"
    )
    travel_s: dict[Bin, Annotated[float, Field(ge=0, le=60)]] = Field(
        {}, description="the seconds that each bin adds to the cycle, as in { 1 = 0.2, 2 = 0.5 }"
    )
    z_axis: Literal["up", "down"] = Field("up", description='"up", or "down" for an arm that hangs from the ceiling')
    gcode: GcodeConfig | None = Field(
        None, validate_default=True, description="a [picker.gcode] section with limits_mm, travel_z_mm and bins"
    )

    @property
    def robot_frame(self) -> RobotFrame | None:
        return RobotFrame.of(self.frame, self.z_axis == "up", self.wrist_deg) if self.frame else None

    @property
    def wrist_on_belt_deg(self) -> tuple[float, float] | None:
        """The wrist's range from the belt's +x. A calibrated arm has `wrist_deg` from its own."""
        frame = self.robot_frame
        return frame.wrist_on_belt_deg if frame else self.wrist_deg

    @field_validator("gcode")
    @classmethod
    def _goes_with_its_url(cls, gcode: GcodeConfig | None, info: ValidationInfo) -> GcodeConfig | None:
        keys = info.data
        if "url" not in keys:
            return gcode
        address = Address.parse(keys["url"])
        if (address.scheme == "gcode") != (gcode is not None):
            raise ValueError("it goes with a url of gcode://, and such a url needs it")
        if gcode is None:
            return None
        if (address.options.get("firmware") == "marlin") != (gcode.grip_pin is not None):
            raise ValueError("grip_pin goes with ?firmware=marlin in the url, and Marlin needs it")
        wrist_deg = keys.get("wrist_deg")
        if keys.get("gripper") == "jaws" and not (wrist_deg and wrist_deg[0] == wrist_deg[1]):
            raise ValueError("G-code turns no wrist, so jaws need their fixed angle, as in wrist_deg = [90, 90]")
        frame = keys.get("frame")
        if keys.get("z_axis") == "down" or (frame and not math.isclose(math.hypot(*frame[1]), 1, rel_tol=0.1)):
            raise ValueError("a G-code machine's frame must be in millimetres, with Z up")
        return gcode

    @field_validator("cup_mm")
    @classmethod
    def _goes_with_suction(cls, cup_mm: float | None, info: ValidationInfo) -> float | None:
        gripper = info.data.get("gripper")
        if gripper == "suction" and cup_mm is None:
            raise ValueError("a suction gripper needs it")
        if gripper == "jaws" and cup_mm is not None:
            raise ValueError('it goes with gripper = "suction"')
        return cup_mm


class EjectorConfig(PickerConfig):
    """A row of air valves or flaps across the belt."""

    at_mm: float = Field(gt=0, le=FARTHEST_MM, description="the row's place, from the window's upstream edge")
    lanes: int = Field(ge=1, le=255, description="the number of valves or flaps in the row")
    lead_ms: float = Field(ge=0, le=2000, description="the delay of a valve or a flap")
    bin: Bin | None = Field(None, description="the number of the bin into which the row throws")
    min_pulse_ms: float = Field(5, ge=1, le=2000, description="the shortest pulse that moves a piece")

    @field_validator("url")
    @classmethod
    def _has_valves(cls, url: str) -> str:
        if Address.parse(url).scheme == "gcode":
            raise ValueError("a G-code machine is an arm")
        return url


def _picker_kind(value: Any) -> str:
    kind = value.get("kind") if isinstance(value, dict) else getattr(value, "kind", None)
    return "<arm>" if kind in (None, "arm") else "<ejector>"


AnyPicker = Annotated[
    Annotated[ArmConfig, Tag("<arm>")] | Annotated[EjectorConfig, Tag("<ejector>")], Discriminator(_picker_kind)
]
