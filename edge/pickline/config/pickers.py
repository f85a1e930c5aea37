"""The [[picker]] sections of a config."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Discriminator, Field, Tag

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


Stretch = Annotated[tuple[float, float], AfterValidator(_ascending)]
Point = tuple[float, float, float]


class PickerConfig(Section):
    kind: Literal["arm", "ejector"] = Field("arm", description="the kind of picker")
    name: Name
    url: Annotated[str, AfterValidator(_link_url)] = Field(description="the picker's link")
    across_mm: Stretch | None = Field(None, description="[start, end], across the belt from y = 0")
    payload_kg: float | None = Field(None, gt=0, description="the heaviest piece that the picker may take")

    @property
    def address(self) -> Address:
        return Address.parse(self.url)


class ArmConfig(PickerConfig):
    reach_mm: Stretch = Field(description="[start, end], along the belt from the window's upstream edge")
    cycle_s: float = Field(gt=0, le=60, description="the shortest time from one grasp to the next, in seconds")
    lead_ms: float = Field(200, ge=0, le=10_000, description="how long before a grasp the picker needs its command")
    max_opening_mm: float | None = Field(None, gt=0, description="the widest that the gripper opens")
    frame: tuple[Point, Point, Point] | None = Field(
        None, description="what `pickline calibrate` writes: the belt's origin, and a millimetre along and across it"
    )
    travel_s: dict[Bin, Annotated[float, Field(ge=0, le=60)]] = Field(
        {}, description="the seconds that each bin adds to the cycle, as in { 1 = 0.2, 2 = 0.5 }"
    )


class EjectorConfig(PickerConfig):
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
