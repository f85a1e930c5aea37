"""The running line: its layout, status, events and picture."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException as Refusal

from pickline.console.guard import Credentials
from pickline.console.messages import ConsoleSetup
from pickline.console.metrics import Metrics
from pickline.console.relay import Relay
from pickline.console.routes.common import status_of
from pickline.events.status import Status
from pickline.planning.equipment import pickers_of

NO_FAULTS = "arming", "shares", "pictures", "review"
"""The sources of alarms under which the line still does its work."""


def routes(setup: ConsoleSetup, relay: Relay, credentials: Credentials) -> APIRouter:
    router = APIRouter()

    @router.get("/api/line")
    async def line() -> dict[str, Any]:
        """The window, the pickers' places and the shifts, as the line started with them."""
        return _layout(setup)

    @router.get("/api/status", response_model=Status)
    async def status() -> Any:
        return status_of(relay)

    @router.get("/api/events", response_class=StreamingResponse)
    async def events(request: Request) -> StreamingResponse:
        """Server-sent events: the line's own, its motion and its looks."""
        stream = _while_admitted(relay, credentials, request)
        # nginx would hold the events back until its buffer is full.
        return StreamingResponse(stream, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    @router.get("/api/picture.jpg", response_class=Response)
    async def picture() -> Response:
        """The camera's whole picture."""
        try:
            return Response(await relay.picture(), media_type="image/jpeg")
        except asyncio.TimeoutError:
            raise HTTPException(503, "The camera gives no picture.") from None

    @router.get("/healthz")
    async def health(response: Response) -> dict[str, list[str]]:
        """503 while anything keeps the line from working. Being disarmed is no fault."""
        alarms = ["daemon"] if relay.stalled else [each for each in status_of(relay)["alarms"] if each not in NO_FAULTS]
        response.status_code = 503 if alarms else 200
        return {"alarms": alarms}

    @router.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """For Prometheus."""
        text = Metrics(setup.config.name, status_of(relay), relay.status_age_s).text()
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    return router


def _layout(setup: ConsoleSetup) -> dict[str, Any]:
    config = setup.config
    pickers = [
        {"name": each.name, "start_mm": each.start_mm, "end_mm": each.end_mm, "lanes": getattr(each, "lanes", 0)}
        for each in pickers_of(config)
    ]
    shifts = list(config.shifts)
    return {"name": config.name, "belt": config.belt, "pickers": pickers, "gate": config.console.gate, "shifts": shifts}


async def _while_admitted(relay: Relay, credentials: Credentials, request: Request) -> AsyncIterator[str]:
    """A new token ends the streams that were opened with the old one."""
    async with aclosing(relay.stream()) as stream:
        with suppress(Refusal):
            async for text in stream:
                if not credentials.admit(request):
                    return
                yield text
