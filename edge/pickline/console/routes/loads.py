"""Marking where loads and batches begin and end."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Query

from pickline.console.messages import BY, ConsoleSetup, JournalEntry
from pickline.console.relay import Relay
from pickline.console.routes.common import RowNumber, wait_for
from pickline.console.tickets import latest_tickets
from pickline.errors import PicklineError
from pickline.events.requests import LoadMark, Ticket
from pickline.journal.loads import MarkedLoad, latest_loads, load_numbered
from pickline.tables import folded

UNCONFIRMED = "The line has not confirmed that it saved this, and may yet do so. Check the list of loads."


def routes(setup: ConsoleSetup, relay: Relay) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/loads")
    def loads(count: Annotated[int, Query(ge=1, le=1000)] = 50, search: str = "") -> dict[str, Any]:
        """The open load, and the latest loads. With `search`, only those whose ticket or note holds that text."""
        return {"open": _open_load(setup), "loads": latest_loads(setup.state_dir, count, search)}

    @router.post("/loads")
    def mark(wanted: LoadMark) -> MarkedLoad | None:
        """Begins or ends a load. It answers once that is in the journal, with the load that is then open."""
        before = _open_load(setup)
        relay.send(JournalEntry(wanted.as_event(BY)))
        if not wait_for(lambda: _is_marked(wanted, before, _open_load(setup))):
            raise HTTPException(504, UNCONFIRMED)
        return _open_load(setup)

    @router.put("/loads/{number}", status_code=204)
    def set_ticket(number: RowNumber, ticket: Annotated[Ticket, Body(embed=True)]) -> None:
        """Gives a load another ticket, as when one was mistyped or came late."""

        def saved_ticket() -> str | None:
            load = load_numbered(setup.state_dir, number)
            if load is None:
                raise HTTPException(404, "The journal has no such load.")
            return load.ticket

        relay.send(JournalEntry({"event": "load_ticket", "number": number, "ticket": ticket}))
        if not wait_for(lambda: saved_ticket() == ticket):
            raise HTTPException(504, UNCONFIRMED)

    @router.get("/tickets")
    def tickets() -> dict[str, Any]:
        """The latest tickets of the gate that the config names. Loads can be marked while the gate is away."""
        try:
            return {"tickets": latest_tickets(setup.config.console), "problem": None}
        except PicklineError as error:
            return {"tickets": [], "problem": str(error)}

    return router


def _open_load(setup: ConsoleSetup) -> MarkedLoad | None:
    return next((load for load in latest_loads(setup.state_dir, 1) if load.end is None), None)


def _is_marked(wanted: LoadMark, before: MarkedLoad | None, now: MarkedLoad | None) -> bool:
    if wanted.end or now is None:
        return wanted.end and now is None
    if wanted.ticket:
        return folded(wanted.ticket) == folded(now.ticket or "")
    return before is None or now.number != before.number
