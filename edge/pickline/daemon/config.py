"""The keys of a line's config."""

import itertools
from datetime import time
from typing import Annotated, Any, ClassVar, Literal

import cv2
import numpy as np
from pydantic import AfterValidator, Discriminator, Field, Tag, ValidationInfo, field_validator

from pickline.console.listening import Listening
from pickline.settings import Name, Section, broker_url
from pickline_bridge.address import Address

FORMAT = 1
FARTHEST_MM = 50_000
PLC_REGISTERS = 58
DEFAULT_RECIPE = "default"


def _link_url(url: str) -> str:
    Address.parse(url)
    return url


def _encoder_url(url: str) -> str:
    Address.parse(url, encoder=True)
    return url


def _on_a_quarter(start: time) -> time:
    if start.minute % 15 or start.second or start.tzinfo:
        raise ValueError("a shift starts on a quarter of an hour, in local time")
    return start


def _ascending(stretch: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= stretch[0] < stretch[1] <= FARTHEST_MM:
        raise ValueError(f"the start must be less than the end, and both from 0 to {FARTHEST_MM}")
    return stretch


Stretch = Annotated[tuple[float, float], AfterValidator(_ascending)]
Point = tuple[float, float, float]
Bin = Annotated[int, Field(ge=0, le=65535)]
Score = Annotated[float, Field(ge=0, le=1, description="the least score for a piece to count as this, from 0 to 1")]


class CameraConfig(Section):
    source: str = Field(
        min_length=1,
        description="rtsp://..., /dev/video0, csi://0, aravis://ID, gst://PIPELINE, a video file or a folder of frames",
    )
    latency_ms: float = Field(0, ge=0, le=2000, description="the time from exposure to a frame's arrival")
    height_mm: float | None = Field(None, ge=300, le=20_000, description="the lens's height above the belt")
    below_mm: tuple[float, float] | None = Field(None, description="[x, y] of the point of the belt under the lens")
    lens: tuple[float, float, float, float, float, float, float] | None = Field(
        None, description="what `pickline calibrate` writes: [focal length, centre x, centre y, k1, k2, p1, p2]"
    )
    fps: float | None = Field(None, gt=0, le=1000, description="the frame rate of a folder or a camera")
    size_px: tuple[Annotated[int, Field(gt=0)], Annotated[int, Field(gt=0)]] | None = Field(
        None, description="the camera's picture size, such as [1920, 1080]"
    )
    pixel_format: str | None = Field(None, description='the camera\'s format, such as "mjpeg" or "BayerRG8"')
    exposure_ms: float | None = Field(None, ge=0.001, le=100, description="a fixed exposure time")
    gain: float | None = Field(None, ge=0, le=65535, description="a fixed gain, in the camera's own unit")
    decoder: Literal["cpu", "jetson"] | None = Field(None, description="the decoder for RTSP")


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
    min_piece_mm: float | None = Field(
        None, gt=0, le=4000, description="the length of the smallest piece that matters, in millimetres"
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
    embedder: str = Field("embedder", description="an ONNX file, or a shipped model's name")
    examples: str | None = Field(None, min_length=1, description="a file that `pickline teach` has made")
    runtime: Literal["openvino", "onnxruntime", "tensorrt", "cuda"] | None = Field(None, description="one of those")
    precision: Literal["int8", "fp16"] | None = Field(None, description="the form of the shipped models to use")
    threads: int | None = Field(None, ge=1, le=64, description="the number of threads for the network")
    min_score: float | None = Field(None, gt=0, lt=1, description="a threshold in place of the model's own")


class ClassifierConfig(Section):
    materials: tuple[str, ...] = Field(
        min_length=1, description='the detector\'s materials whose pieces get a second look, as in ["plastic"]'
    )
    file: str = Field("classifier", description="an ONNX file, or a shipped model's name")
    min_score: float | None = Field(None, gt=0, lt=1, description="a threshold in place of the classifier's own")


class EncoderConfig(Section):
    url: Annotated[str, AfterValidator(_encoder_url)] = Field(description="a controller, a Modbus register or a topic")
    mm_per_count: float = Field(ge=-20, le=20, description="the travel for one count, negative if it counts down")
    bits: Literal[16, 32] = Field(32, description="the counter's width")

    @field_validator("bits")
    @classmethod
    def _as_the_protocol_has_it(cls, bits: int, info: ValidationInfo) -> int:
        if bits != 32 and info.data.get("url", "").startswith("serial"):
            raise ValueError("a serial controller's count has 32")
        return bits

    @field_validator("mm_per_count")
    @classmethod
    def _not_too_fine(cls, mm: float) -> float:
        if abs(mm) < 0.005:
            raise ValueError("it must be 0.005 or more, in either direction")
        return mm

    @property
    def address(self) -> Address:
        return Address.parse(self.url, encoder=True)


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


class WantConfig(Section):
    bin: Bin = Field(description="the number of the bin for this material, or keep = true to leave it on the belt")
    value: float = Field(1, gt=0, le=1e9, description="a piece's worth, or leave the material out to let it pass")
    kg_per_m2: float | None = Field(None, gt=0, le=5000, description="a piece's weight for its area as seen from above")
    min_score: Score = 0


class KeepConfig(Section):
    keep: bool = Field(description="true, for a material that is to stay on the belt")
    min_score: Score = 0

    @field_validator("keep")
    @classmethod
    def _only_true(cls, keep: bool) -> bool:
        if not keep:
            raise ValueError("to take a material, write its bin instead")
        return keep


class FeedConfig(Section):
    url: Annotated[str, AfterValidator(broker_url)] | None = Field(None, description="the broker for the feed")
    allow: tuple[Literal["arm", "recipe"], ...] = Field((), description='what MQTT may change: "arm", "recipe"')


class MaterialConfig(Section):
    kg_per_m2: float | None = Field(None, gt=0, le=5000, description="a piece's weight for its area as seen from above")
    max_share: float | None = Field(
        None, ge=0, lt=1, description="the share of the pieces that raises an alarm, as in 0.05"
    )


class ConsoleConfig(Listening):
    enabled: bool = Field(True, description="true or false")
    doubt_below: float = Field(0.7, ge=0, le=1, description="the score under which a piece is kept for review")
    review_mb: float = Field(200, ge=1, le=2000, description="the most disk for the pictures to review")
    gate: str | None = Field(None, pattern=r"^https?://\S+$", description="the address of `pickline gate serve`")


class JournalConfig(Section):
    max_mb: float = Field(4000, ge=1, le=1e6, description="the size past which the oldest records are deleted")


def _picker_kind(value: Any) -> str:
    kind = value.get("kind") if isinstance(value, dict) else getattr(value, "kind", None)
    return "<arm>" if kind in (None, "arm") else "<ejector>"


def _rule_kind(value: Any) -> str:
    return "<keep>" if isinstance(value, KeepConfig) or (isinstance(value, dict) and "keep" in value) else "<want>"


AnyPicker = Annotated[
    Annotated[ArmConfig, Tag("<arm>")] | Annotated[EjectorConfig, Tag("<ejector>")], Discriminator(_picker_kind)
]
Rule = Annotated[Annotated[WantConfig, Tag("<want>")] | Annotated[KeepConfig, Tag("<keep>")], Discriminator(_rule_kind)]


class Config(Section):
    VARIANTS: ClassVar = {"<arm>": ArmConfig, "<ejector>": EjectorConfig, "<want>": WantConfig, "<keep>": KeepConfig}

    format: int = Field(FORMAT, ge=1, le=FORMAT, description=f"{FORMAT}, or upgrade pickline to read a newer config")
    name: Name
    armed: bool = Field(False, description="true or false")
    state_dir: str | None = Field(None, min_length=1, description="a folder for the journal and the switches")
    camera: CameraConfig = Field(description="a [camera] section with a source")
    belt: BeltConfig = Field(description="a [belt] section with corners_px, width_mm and length_mm")
    encoder: EncoderConfig | None = Field(None, description="an [encoder] section with a url and mm_per_count")
    model: ModelConfig = Field(ModelConfig(), description="a [model] section")
    classifier: ClassifierConfig | None = Field(None, description="a [classifier] section with its materials")
    feed: FeedConfig = Field(FeedConfig(), description="a [feed] section")
    journal: JournalConfig = Field(JournalConfig(), description="a [journal] section")
    console: ConsoleConfig = Field(ConsoleConfig(), description="a [console] section")
    materials: dict[str, MaterialConfig] = Field({}, description="a line for each, as in wood = { max_share = 0.05 }")
    shifts: dict[Name, Annotated[time, AfterValidator(_on_a_quarter)]] = Field(
        {"early": time(6), "late": time(14), "night": time(22)},
        min_length=1,
        description='the start of each shift, as in early = "06:00"',
    )
    picker: tuple[AnyPicker, ...] = Field(
        (), max_length=16, description="each picker under its own [[picker]], with two pairs of brackets"
    )
    recipe: dict[str, Rule] = Field({}, description="a line for each material, as in brick = { bin = 1 }")
    recipes: dict[Name, dict[str, Rule]] = Field(
        {}, description="each under its own [recipes.NAME], with a line for each material, as in brick = { bin = 1 }"
    )

    @field_validator("picker")
    @classmethod
    def _differ(cls, pickers: tuple[PickerConfig, ...]) -> tuple[PickerConfig, ...]:
        names = [picker.name for picker in pickers]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two pickers are named {twice[0]}, and each needs a name of its own")
        links = [picker.address for picker in pickers if not picker.address.is_broker]
        for one, other in itertools.combinations(links, 2):
            if one.device == other.device and abs(one.register - other.register) < PLC_REGISTERS:
                raise ValueError(f"two pickers share {one}, and each needs its own port, or {PLC_REGISTERS} registers")
        return pickers

    @field_validator("recipes")
    @classmethod
    def _leave_the_default(cls, recipes: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if DEFAULT_RECIPE in recipes and info.data.get("recipe"):
            raise ValueError(f"{DEFAULT_RECIPE} is the name of [recipe]")
        return recipes

    def with_model(self, **keys: Any) -> "Config":
        return self.model_copy(update={"model": self.model.model_copy(update=keys)})

    @property
    def all_recipes(self) -> dict[str, dict[str, Rule]]:
        """A line starts with the first."""
        return ({DEFAULT_RECIPE: self.recipe} if self.recipe or not self.recipes else {}) | self.recipes

    @property
    def feed_url(self) -> str | None:
        """The feed goes to the first MQTT picker's broker unless it has its own."""
        return self.feed.url or next((picker.url for picker in self.picker if picker.address.is_broker), None)
