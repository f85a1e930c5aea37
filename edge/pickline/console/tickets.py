"""The latest tickets at the gate, so that an operator can mark a load under one without typing it."""

import urllib.error
import urllib.request
from http.client import HTTPException

from pydantic import BaseModel

from pickline.config.listening import read_token
from pickline.config.reporting import ConsoleConfig
from pickline.errors import PicklineError

MOST_TICKETS = 20
MOST_BYTES = 1_000_000
WAIT_S = 3


class GateTicket(BaseModel):
    """A load that the gate has judged."""

    id: str
    unix_ms: int
    truck: str | None = None
    weight_t: float | None = None
    decision: str | None = None


class _Decisions(BaseModel):
    decisions: list[GateTicket]


def latest_tickets(settings: ConsoleConfig) -> list[GateTicket]:
    """The latest first, without those that have been voided. None at all if the config names no gate."""
    if not settings.gate:
        return []
    request = urllib.request.Request(f"{settings.gate.rstrip('/')}/api/decisions?count={MOST_TICKETS}")
    try:
        if settings.gate_token_file:
            request.add_unredirected_header("Authorization", f"Bearer {read_token(settings.gate_token_file)}")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=WAIT_S) as answer:
            decisions = _Decisions.model_validate_json(answer.read(MOST_BYTES)).decisions
    except (OSError, ValueError, HTTPException) as error:
        refused = isinstance(error, urllib.error.HTTPError) and error.code == 401
        cause = "The gate wants a token that this line has not been given" if refused else "The gate does not answer"
        raise PicklineError(f"{cause}, so type the ticket.") from error
    return [ticket for ticket in decisions if ticket.decision != "void"]
