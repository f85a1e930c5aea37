"""What the console and the feed may ask of a running line."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import ConfigDict, StringConstraints

from pickline_bridge.messages import Message, unix_ms

Ticket = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


@dataclass(frozen=True, slots=True)
class Request:
    """A request to arm or disarm the line, or to switch its recipe. `by` says who asked."""

    by: str
    armed: bool | None = None
    recipe: str | None = None


class LoadMark(Message):
    """Ends the open load or batch, and begins the next. With the ticket of the open load it changes nothing."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    ticket: Ticket | None = None
    """The gate's ticket, or any name for a batch. Letter case does not matter."""
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] | None = None
    end: bool = False
    """If true, the open load ends and none begins."""

    def as_event(self, by: str) -> dict[str, Any]:
        kind = "load_end" if self.end else "load"
        return {"event": kind, "unix_ms": int(unix_ms()), "ticket": self.ticket, "note": self.note or None, "by": by}
