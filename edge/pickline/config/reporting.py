"""The [feed], [console] and [journal] sections of a config."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from pickline.config.listening import Listening
from pickline.config.settings import Section, broker_url


class FeedConfig(Section):
    url: Annotated[str, AfterValidator(broker_url)] | None = Field(None, description="the broker for the feed")
    allow: tuple[Literal["arm", "recipe"], ...] = Field((), description='what MQTT may change: "arm", "recipe"')


class ConsoleConfig(Listening):
    enabled: bool = Field(True, description="true or false")
    doubt_below: float = Field(0.7, ge=0, le=1, description="the score under which a piece is kept for review")
    review_mb: float = Field(200, ge=1, le=2000, description="the most disk for the pictures to review")
    gate: str | None = Field(None, pattern=r"^https?://\S+$", description="the address of `pickline gate serve`")


class JournalConfig(Section):
    max_mb: float = Field(4000, ge=1, le=1e6, description="the size past which the oldest records are deleted")
