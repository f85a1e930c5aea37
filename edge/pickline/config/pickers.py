"""The [[picker]] sections of a config."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag, ValidationInfo, field_validator

from pickline.config.belt import FARTHEST_MM
from pickline.config.recipes import Bin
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


Stretch = Annotated[tuple[float, float], AfterValidator(_ascending)]
Point = tuple[float, float, float]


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
    frame: tuple[Point, Point, Point] | None = Field(
        None, description="what `pickline calibrate` writes: the belt's origin, and a millimetre along and across it"
    )
    travel_s: dict[Bin, Annotated[float, Field(ge=0, le=60)]] = Field(
        {}, description="the seconds that each bin adds to the cycle, as in { 1 = 0.2, 2 = 0.5 }"
    )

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


def _picker_kind(value: Any) -> str:
    kind = value.get("kind") if isinstance(value, dict) else getattr(value, "kind", None)
    return "<arm>" if kind in (None, "arm") else "<ejector>"


AnyPicker = Annotated[
    Annotated[ArmConfig, Tag("<arm>")] | Annotated[EjectorConfig, Tag("<ejector>")], Discriminator(_picker_kind)
]
