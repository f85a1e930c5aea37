"""The config of `pickline gate serve`."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from pickline.config.listening import Listening
from pickline.config.settings import Name, Section, anchored, broker_url, read_toml, validated
from pickline.models import shipped_names

_FILES = "densities", "rule", "tariff", "trucks", "taxonomy", "model", "state_dir"


class GateConfig(Section):
    """A gate's TOML file."""

    format: int = Field(1, ge=1, le=1, description="1, or upgrade pickline to read a newer config")
    name: Name
    densities: str | None = Field(None, description="the file from `pickline gate fit`")
    rule: str | None = Field(None, description="the file from `pickline gate rule`")
    inert_above: float | None = Field(None, gt=0, lt=1, description="the inert share by weight, such as 0.5")
    tariff: str | None = Field(None, description="a tariff's TOML file")
    trucks: str | None = Field(None, description="a table of truck bodies")
    model: str | None = Field(None, description="a segmenter's ONNX file")
    taxonomy: str | None = Field(None, description="a taxonomy's TOML file")
    broker: Annotated[str, AfterValidator(broker_url)] | None = Field(None, description="an MQTT broker's URL")
    state_dir: str | None = Field(None, min_length=1, description="a folder for the journal")
    console: Listening = Field(Listening(), description="a [console] section")

    @classmethod
    def load(cls, path: Path) -> "GateConfig":
        """Paths count from the file's folder."""
        config = validated(cls, read_toml(path), path)
        folder = path.resolve().parent
        names = {key: getattr(config, key) for key in _FILES}
        names["state_dir"] = config.state_dir or f"{config.name}.state"
        if config.model in shipped_names():
            del names["model"]
        files = {key: anchored(folder, name) for key, name in names.items() if name}
        return config.model_copy(update=files | {"console": config.console.anchored(folder)})
