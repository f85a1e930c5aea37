"""The console's HTTP interface."""

import asyncio
import tempfile
import time
from datetime import datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Body, FastAPI, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from pickline.config.file import Changes, outdated_by, rewrite_config
from pickline.console.host import ConsoleSetup
from pickline.console.metrics import Metrics
from pickline.console.relay import Relay
from pickline.console.review import CORRECTED, NOT_A_PIECE, WAITING, Doubt, Review
from pickline.console.site import guarded_app
from pickline.events.requests import Request
from pickline.events.status import Status
from pickline.journal.history import History, Period, read_history
from pickline.planning.equipment import pickers_of

STALLED_S, DOUBTS_SHOWN = 3, 60


class Switching(BaseModel, extra="forbid", strict=True):
    armed: bool | None = None
    recipe: str | None = None


class Corners(BaseModel, extra="forbid"):
    corners_px: list[tuple[float, float]]
    width_mm: float
    length_mm: float


def make_app(site: ConsoleSetup, relay: Relay) -> FastAPI:
    app = guarded_app(site.config.name, site.token, "index.html")
    for router in (_watching(site, relay), _switching(site, relay), _records(site, relay)):
        app.include_router(router)
    return app


def _watching(site: ConsoleSetup, relay: Relay) -> APIRouter:
    router, config = APIRouter(), site.config

    @router.get("/api/line")
    def line() -> dict[str, Any]:
        """The window and the pickers' places."""
        pickers = [
            {"name": each.name, "start_mm": each.start_mm, "end_mm": each.end_mm, "lanes": getattr(each, "lanes", 0)}
            for each in pickers_of(config)
        ]
        return {"name": config.name, "belt": config.belt, "pickers": pickers, "gate": config.console.gate}

    @router.get("/api/status")
    async def status() -> Status:
        if not relay.status:
            raise HTTPException(503, "The line is starting.")
        return relay.status  # type: ignore[return-value]

    @router.get("/api/events", response_class=StreamingResponse)
    async def events() -> StreamingResponse:
        """Server-sent events: the line's own, its motion and its looks."""
        return StreamingResponse(relay.stream(), media_type="text/event-stream")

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
        stalled = not relay.status or time.monotonic() - relay.status_s > STALLED_S
        alarms = (
            ["daemon"] if stalled else [each for each in (await status())["alarms"] if each not in ("arming", "shares")]
        )
        response.status_code = 503 if alarms else 200
        return {"alarms": alarms}

    @router.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        text = Metrics(config.name, dict(await status()), time.monotonic() - relay.status_s).text()
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    return router


def _switching(site: ConsoleSetup, relay: Relay) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.post("/switches", status_code=202)
    async def switch(wanted: Switching) -> None:
        """Arms, disarms, or chooses a recipe. The status shows the result."""
        known = wanted.recipe in (None, *site.config.all_recipes)
        if known or wanted.armed is False:
            relay.ask(Request("the console", wanted.armed, wanted.recipe))
        if not known:
            raise HTTPException(422, f"The recipes are {', '.join(site.config.all_recipes)}.")

    @router.put("/corners", status_code=204)
    def set_corners(corners: Corners) -> None:
        """Rewrites the config. It counts from the line's next start."""
        if not site.file:
            raise HTTPException(422, "This line has no config file.")
        changes: Changes = {("belt", key): value for key, value in corners.model_dump(mode="json").items()}
        rewrite_config(site.file, outdated_by(site.config, changes) | changes)

    return router


def _records(site: ConsoleSetup, relay: Relay) -> APIRouter:
    router, state_dir = APIRouter(prefix="/api"), str(site.config.state_dir)
    review = Review(state_dir)

    def found(piece_id: str) -> Doubt:
        if not (doubt := review.read(piece_id)):
            raise HTTPException(404, "That picture is no longer kept.")
        return doubt

    @router.get("/history")
    def history(hours: Annotated[int, Query(ge=1, le=24 * 400)] = 24, by: Period = "hour") -> History:
        end = datetime.now().replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
        return read_history(state_dir, end - timedelta(hours=hours), end, by, site.config.shifts)

    @router.get("/doubts")
    def doubts() -> dict[str, Any]:
        """The latest that await a word, and how many have had one."""
        counts = {"waiting": review.count(WAITING), "corrected": review.count(CORRECTED)}
        return counts | {"doubts": review.doubts(WAITING, DOUBTS_SHOWN)}

    @router.get("/doubts/{piece_id}.jpg", response_class=Response)
    def doubt_picture(piece_id: str) -> Response:
        return Response(review.thumbnail(found(piece_id)), media_type="image/jpeg")

    @router.put("/doubts/{piece_id}", status_code=204, description=f"{NOT_A_PIECE} says that it is no piece at all.")
    def correct(piece_id: str, material: Annotated[str, Body(embed=True, min_length=1, max_length=64)]) -> None:
        review.write(found(piece_id).model_copy(update={"corrected": material}))

    @router.get("/corrections.zip", response_class=Response)
    def corrections() -> Response:
        """A dataset for `pickline teach --labelled`, or for `pickline train`."""
        archive = tempfile.TemporaryFile(dir=state_dir)  # noqa: SIM115 - it goes when it has been sent
        review.export(archive, relay.status["known_materials"] if relay.status else ())
        archive.seek(0)
        return StreamingResponse(iter(lambda: archive.read(2**20), b""), media_type="application/zip")

    return router
