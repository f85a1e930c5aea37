"""The [feed], [console] and [journal] sections of a config."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from typing_extensions import Self

from pickline.config.listening import Listening
from pickline.config.settings import Section, anchored, broker_url


class FeedConfig(Section):
    """The [feed] section: the broker that gets the line's events, and what its commands may change."""

    url: Annotated[str, AfterValidator(broker_url)] | None = Field(None, description="the broker for the feed")
    allow: tuple[Literal["arm", "recipe"], ...] = Field((), description='what MQTT may change: "arm", "recipe"')


class ConsoleConfig(Listening):
    """The [console] section of a line."""

    enabled: bool = Field(True, description="true or false")
    doubt_below: float = Field(0.7, ge=0, le=1, description="the score under which a piece is kept for review")
    review_mb: float = Field(200, ge=1, le=2000, description="the most disk for the pictures to review")
    pictures_mb: float = Field(1000, ge=0, le=1e6, description="the most disk for a small picture of every piece")
    gate: str | None = Field(None, pattern=r"^https?://\S+$", description="the address of `pickline gate serve`")
    gate_token_file: str | None = Field(None, min_length=1, description="a file that holds the gate's token")

    def anchored(self, folder: Path) -> Self:
        gate_token_file = self.gate_token_file and anchored(folder, self.gate_token_file)
        return super().anchored(folder).model_copy(update={"gate_token_file": gate_token_file})


class JournalConfig(Section):
    """The [journal] section."""

    max_mb: float = Field(4000, ge=1, le=1e6, description="the size past which the oldest records are deleted")
