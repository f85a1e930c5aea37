"""The keys of a line's config. Each description finishes the sentence "Give ...", as the remedy for a bad value."""

from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from pickline_bridge.address import Address

FORMAT = 1
FARTHEST_MM = 50_000


def _link_url(url: str) -> str:
    Address.parse(url)
    return url


def _broker_url(url: str) -> str:
    if Address.parse(url).scheme == "serial":
        raise ValueError("the feed needs a broker")
    return url


Name = Annotated[
    str, Field(pattern=r"^[\w][\w.-]{0,63}$", description="a name of up to 64 letters, digits, _, . and -")
]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_for_a_number(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("it cannot be true or false")
        return value


class CameraConfig(Section):
    source: str = Field(min_length=1, description="rtsp://..., /dev/video0, a video file or a folder of frames")
    latency_ms: float = Field(0, ge=0, le=2000, description="the time from exposure to a frame's arrival")
    height_mm: float | None = Field(None, ge=300, le=20_000, description="the lens's height above the belt")
    fps: float | None = Field(None, gt=0, le=1000, description="the frame rate of a folder or a V4L2 camera")
    size_px: tuple[Annotated[int, Field(gt=0)], Annotated[int, Field(gt=0)]] | None = Field(
        None, description="a V4L2 camera's picture size, such as [1920, 1080]"
    )
    pixel_format: str | None = Field(None, description='a V4L2 camera\'s format, such as "mjpeg" or "yuyv422"')


class BeltConfig(Section):
    corners_px: tuple[tuple[float, float], tuple[float, float], tuple[float, float], tuple[float, float]] = Field(
        description="four [x, y] points: upstream y=0, upstream y=width, downstream y=width, downstream y=0"
    )
    width_mm: float = Field(ge=50, le=4000, description="the window's width across the belt, in millimetres")
    length_mm: float = Field(ge=50, le=4000, description="the window's length along the belt, in millimetres")
    speed_mm_s: float | None = Field(
        None,
        ge=10,
        le=10_000,
        description="the belt's speed in mm/s, or leave the key out to have it measured",
    )
    max_blind_mm: float = Field(
        1500, ge=100, le=FARTHEST_MM, description="how far the belt may run with no sign of it in the picture"
    )

    @field_validator("corners_px")
    @classmethod
    def _go_round(cls, corners: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
        outline = np.array(corners, np.float32)
        if not cv2.isContourConvex(outline) or cv2.contourArea(outline) < 32 * 32:
            raise ValueError("they must go round a window of at least 32x32 pixels, without crossing")
        return corners


class ModelConfig(Section):
    file: str = Field("detector", description="an ONNX file, or a shipped model's name")
    segmenter: str | None = Field(None, description='an ONNX file, a shipped model\'s name, or "none"')
    runtime: Literal["openvino", "onnxruntime"] | None = Field(None, description="one, or none for the fastest")
    threads: int | None = Field(None, ge=1, le=64, description="the number of threads for the network")
    min_score: float | None = Field(None, gt=0, lt=1, description="a threshold in place of the model's own")

    @property
    def segmenter_file(self) -> str | None:
        """The shipped segmenter goes with the shipped detector, and knows no other plant's waste."""
        name = self.segmenter or ("segmenter" if self.file == "detector" else "none")
        return None if name == "none" else name


class PickerConfig(Section):
    name: Name
    url: Annotated[str, AfterValidator(_link_url)] = Field(description="the picker's link")
    reach_mm: tuple[float, float] = Field(description="[start, end], along the belt from the window's upstream edge")
    cycle_s: float = Field(gt=0, le=60, description="the shortest time from one grasp to the next, in seconds")
    lead_ms: float = Field(200, ge=0, le=10_000, description="how long before a grasp the picker needs its command")
    max_opening_mm: float | None = Field(None, gt=0, description="the widest that the gripper opens")
    payload_kg: float | None = Field(None, gt=0, description="the heaviest piece that the picker may lift")

    @field_validator("reach_mm")
    @classmethod
    def _run_downstream(cls, reach: tuple[float, float]) -> tuple[float, float]:
        if not 0 <= reach[0] < reach[1] <= FARTHEST_MM:
            raise ValueError(f"the start must be less than the end, and both from 0 to {FARTHEST_MM}")
        return reach


class WantConfig(Section):
    bin: int = Field(ge=0, le=65535, description="the number of the bin for this material")
    value: float = Field(1, gt=0, le=1e9, description="a piece's worth, or leave the material out to let it pass")
    kg_per_m2: float | None = Field(None, gt=0, le=5000, description="a piece's weight for its area as seen from above")


class FeedConfig(Section):
    url: Annotated[str, AfterValidator(_broker_url)] = Field(description="the broker for pieces and status")


class Config(Section):
    format: int = Field(FORMAT, ge=1, le=FORMAT, description=f"{FORMAT}, or upgrade pickline to read a newer config")
    name: Name
    armed: bool = Field(False, description="true or false")
    camera: CameraConfig = Field(description="a [camera] section with a source")
    belt: BeltConfig = Field(description="a [belt] section with corners_px, width_mm and length_mm")
    model: ModelConfig = Field(ModelConfig(), description="a [model] section")
    feed: FeedConfig | None = Field(None, description="a [feed] section with a url")
    picker: tuple[PickerConfig, ...] = Field(
        (), max_length=16, description="each picker under its own [[picker]], with two pairs of brackets"
    )
    recipe: dict[str, WantConfig] = Field({}, description="a line for each material, as in brick = { bin = 1 }")

    @field_validator("picker")
    @classmethod
    def _differ(cls, pickers: tuple[PickerConfig, ...]) -> tuple[PickerConfig, ...]:
        names = [picker.name for picker in pickers]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two pickers are named {twice[0]}, and each needs a name of its own")
        return pickers

    @property
    def feed_url(self) -> str | None:
        """The feed goes to the first MQTT picker's broker unless it has its own."""
        brokers = [picker.url for picker in self.picker if Address.parse(picker.url).scheme != "serial"]
        return self.feed.url if self.feed else next(iter(brokers), None)
