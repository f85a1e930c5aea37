"""The gate's page and its HTTP API."""

from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from pickline.console.site import guarded_app
from pickline.errors import PicklineError
from pickline.gate.config import GateConfig
from pickline.gate.journal import Fields
from pickline.gate.readings import LONGEST_NAME, MOST_BYTES, TicketChange, TicketCorrection, Weighing, problems_in_words
from pickline.gate.tickets import (
    GateJournalError,
    TicketAnswer,
    TicketConflictError,
    Tickets,
    UnknownTicketError,
    existing,
)
from pickline.gate.topics import GateTopics

READINGS = "/api/readings"
REPEATED_HEADER = "Pickline-Repeated"
"""A header, because a repeated request must get the same body as the first."""
_STATUSES = {UnknownTicketError: 404, TicketConflictError: 409, GateJournalError: 503}

Text = Annotated[str, Query(max_length=LONGEST_NAME)]


def gate_app(config: GateConfig, tickets: Tickets, topics: GateTopics | None) -> FastAPI:
    app = guarded_app(config.name, config.console.token, "gate.html", MOST_BYTES)
    app.include_router(_writing_routes(tickets, topics))
    app.include_router(_reading_routes(config.name, tickets, topics))

    @app.exception_handler(RequestValidationError)
    def refuse_malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        message = problems_in_words(error.errors())
        if _is_weighbridge_reading(request):
            tickets.note_refusal(error.body, message, "HTTP")
        return JSONResponse({"detail": message}, 422)

    @app.exception_handler(PicklineError)
    def refuse(_: Request, error: PicklineError) -> JSONResponse:
        content: dict[str, Any] = {"detail": str(error)}
        if isinstance(error, TicketConflictError):
            content["ticket"] = error.decision
        return JSONResponse(content, _STATUSES.get(type(error), 422))

    return app


def _writing_routes(tickets: Tickets, topics: GateTopics | None) -> APIRouter:
    router = APIRouter()

    def answered(answer: TicketAnswer, response: Response) -> Fields:
        response.headers[REPEATED_HEADER] = "true" if answer.repeated else "false"
        if topics and answer.decision["revision"] and not answer.repeated:
            topics.announce_change(answer.decision)
        return answer.decision

    @router.post(READINGS)
    def judge(reading: Weighing, request: Request, response: Response) -> dict[str, Any]:
        """Judges a load, and journals the decision. The same load again gets the ticket's present decision."""
        try:
            return answered(tickets.answer(reading), response)
        except PicklineError as error:
            if _is_weighbridge_reading(request):
                tickets.note_refusal({"id": reading.id, "truck": reading.truck}, str(error), "HTTP")
            raise

    @router.post("/api/corrections")
    def correct(correction: TicketCorrection, request: Request, response: Response) -> dict[str, Any]:
        """Judges a ticket anew, on this reading. The old reading and decision go to its trail."""
        return answered(tickets.correct(correction, _address(request)), response)

    @router.post("/api/voids")
    def void(change: TicketChange, request: Request, response: Response) -> dict[str, Any]:
        """Takes back a ticket's decision and its charge. They go to its trail."""
        return answered(tickets.void(change, _address(request)), response)

    return router


def _reading_routes(name: str, tickets: Tickets, topics: GateTopics | None) -> APIRouter:
    router = APIRouter()

    @router.get("/api/decisions")
    def decisions(
        count: Annotated[int, Query(ge=1, le=10_000)] = 50, search: Text = "", ticket: Text = ""
    ) -> dict[str, Any]:
        """The latest decisions and refused readings whose ticket or truck holds `search`.

        Whatever is searched for, `latest` is the very latest decision, and `ticket` that of the ticket so named.
        """
        alarms = _alarms(tickets, topics)
        with tickets.journal.reading() as tables:
            chosen = tables.find(ticket)
            return {
                "name": name,
                "method": tickets.judge.method,
                "inert_above": tickets.judge.inert_above,
                "has_register": tickets.trucks is not None,
                "problem": alarms.get("broker"),
                "alarms": alarms,
                "decisions": tables.latest(count, search),
                "refused": tables.refusals(count, search),
                "latest": next(iter(tables.latest(1)), None),
                "ticket": chosen.answer if chosen else None,
            }

    @router.get("/api/ticket")
    def ticket(ticket_id: Annotated[str, Query(alias="id", max_length=LONGEST_NAME)]) -> dict[str, Any]:
        """A ticket's reading, its decision, and the trail of its changes."""
        with tickets.journal.reading() as tables:
            found = existing(tables, ticket_id)
            return {"reading": found.reading, "answer": found.answer, "trail": tables.trail(found)}

    @router.get("/healthz")
    def health(response: Response) -> dict[str, list[str]]:
        alarms = _alarms(tickets, topics)
        response.status_code = 503 if alarms else 200
        return {"alarms": list(alarms)}

    return router


def _alarms(tickets: Tickets, topics: GateTopics | None) -> dict[str, str]:
    problems = {"broker": topics.problem if topics else None, "journal": tickets.journal_problem}
    return {source: problem for source, problem in problems.items() if problem}


def _is_weighbridge_reading(request: Request) -> bool:
    """Browsers send an Origin. An operator sees a refusal beside the form, so it needs no row."""
    return request.scope["path"] == READINGS and "origin" not in request.headers


def _address(request: Request) -> str | None:
    return request.client.host if request.client else None
