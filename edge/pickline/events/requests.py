"""What the console and the feed may ask of a running line."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Request:
    """A request to arm or disarm the line, or to switch its recipe. `by` says who asked."""

    by: str
    armed: bool | None = None
    recipe: str | None = None
