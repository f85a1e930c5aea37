"""What several groups of routes need."""

import time
from collections.abc import Callable
from typing import Annotated, TypeVar
from urllib.parse import quote

from fastapi import HTTPException
from pydantic import Field

from pickline.console.relay import Relay
from pickline.events.bus import Event

T = TypeVar("T")
RowNumber = Annotated[int, Field(ge=0, lt=2**63)]

ANSWER_S = 4.0
"""The longest wait for the line to do what it was asked."""


def status_of(relay: Relay) -> Event:
    if relay.status is None:
        raise HTTPException(503, "The line is starting.")
    return relay.status


def wait_for(check: Callable[[], T]) -> T | None:
    """The first true result of `check`, or None if there is none in time. For a route that runs on a thread."""
    deadline_s = time.monotonic() + ANSWER_S
    while time.monotonic() < deadline_s:
        result = check()
        if result:
            return result
        time.sleep(0.03)
    return None


def attachment(name: str) -> dict[str, str]:
    """The header that makes a browser save an answer as a file of this name."""
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
