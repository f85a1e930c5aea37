"""The keys of a line's config."""

import itertools
from datetime import time
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, PrivateAttr, ValidationInfo, field_validator

from pickline.config.belt import BeltConfig, EncoderConfig
from pickline.config.camera import CameraConfig
from pickline.config.networks import ClassifierConfig, ModelConfig
from pickline.config.opcua import OpcUaConfig
from pickline.config.pickers import AnyPicker, ArmConfig, EjectorConfig, PickerConfig
from pickline.config.recipes import KeepConfig, MaterialConfig, Rule, TakeConfig
from pickline.config.reporting import ConsoleConfig, FeedConfig, JournalConfig
from pickline.config.settings import Name, Section

FORMAT = 1
PLC_REGISTERS = 58
DEFAULT_RECIPE = "default"


def _on_a_quarter(start: time) -> time:
    if start.minute % 15 or start.second or start.tzinfo:
        raise ValueError("a shift starts on a quarter of an hour, in local time")
    return start


class Config(Section):
    """A line's config, as docs/config.md describes it."""

    VARIANTS: ClassVar = {"<arm>": ArmConfig, "<ejector>": EjectorConfig, "<take>": TakeConfig, "<keep>": KeepConfig}
    TOP_KEYS: ClassVar = ("armed", "state_dir", "shifts")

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
    opcua: OpcUaConfig = Field(OpcUaConfig(), description="an [opcua] section")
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

    _replaced_model_keys: dict[str, Any] = PrivateAttr(default_factory=dict)
    """What the file says of the keys that a switch to another detector has replaced."""

    @field_validator("picker")
    @classmethod
    def _differ(cls, pickers: tuple[PickerConfig, ...]) -> tuple[PickerConfig, ...]:
        names = [picker.name for picker in pickers]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two pickers are named {twice[0]}, and each needs a name of its own")
        links = [picker.address for picker in pickers if not picker.address.serves_many]
        for one, other in itertools.combinations(links, 2):
            if one.device == other.device and abs(one.register - other.register) < PLC_REGISTERS:
                raise ValueError(
                    f"two pickers share {one}, and each needs its own port, or {PLC_REGISTERS} registers "
                    "(98 with complete picks)"
                )
        return pickers

    @field_validator("recipes")
    @classmethod
    def _leave_the_default(cls, recipes: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if DEFAULT_RECIPE in recipes and info.data.get("recipe"):
            raise ValueError(f"{DEFAULT_RECIPE} is the name of [recipe]")
        return recipes

    def with_model(self, **keys: Any) -> "Config":
        return self.model_copy(update={"model": self.model.model_copy(update=keys)})

    def with_detector(self, file: str | None) -> "Config":
        """With the detector that `pickline model` chose, or with the file's own for None.

        Another detector brings its own precision and threshold, and keeps the line's segmenter.
        """
        config = self.with_model(**self._replaced_model_keys)
        config._replaced_model_keys = {}
        if file is None:
            return config
        written = config.model
        segmenter = written.segmenter or ("segmenter" if written.file == "detector" else None)
        keys = {"file": file, "precision": None, "min_score": None, "segmenter": segmenter}
        config = config.with_model(**keys)
        config._replaced_model_keys = {key: getattr(written, key) for key in keys}
        return config

    @property
    def all_recipes(self) -> dict[str, dict[str, Rule]]:
        """A line starts with the first."""
        return ({DEFAULT_RECIPE: self.recipe} if self.recipe or not self.recipes else {}) | self.recipes

    @property
    def feed_url(self) -> str | None:
        """The feed goes to the first MQTT picker's broker unless it has its own."""
        return self.feed.url or next((picker.url for picker in self.picker if picker.address.is_broker), None)
