"""Arming, disarming, and the choice of recipe."""

import time
from contextlib import closing

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from pickline.config.operator_state import OperatorState
from pickline.console.messages import BY, ConsoleSetup, ExpiringRequest
from pickline.console.relay import Relay
from pickline.console.routes.common import ANSWER_S, status_of, wait_for
from pickline.errors import PicklineError
from pickline.events.requests import Request

DISARM_UNSAVED = (
    "The line was told to disarm, but that could not be written to its disk, and may not outlast a restart. "
    "Use the stop button."
)


class Switching(BaseModel, extra="forbid", strict=True):
    """The switches to change. One that is left out stays as it is."""

    armed: bool | None = None
    recipe: str | None = None


def routes(setup: ConsoleSetup, relay: Relay) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.post("/switches", status_code=202)
    def switch(wanted: Switching) -> None:
        """Arms, disarms, or chooses a recipe. It answers once a disarm is on the disk, or the line has switched."""
        if wanted.armed is False:
            _disarm(setup, relay)
        if wanted.recipe is not None:
            _choose_recipe(relay, wanted.recipe)
        if wanted.armed:
            _arm(setup, relay)

    return router


def _disarm(setup: ConsoleSetup, relay: Relay) -> None:
    """The request is the quick way. The file is the one that holds if the daemon hangs and is restarted."""
    relay.send(Request(BY, armed=False))
    try:
        with closing(OperatorState(setup.state_dir)) as state:
            state.change(held_by=BY)
    except (OSError, PicklineError):
        raise HTTPException(507, DISARM_UNSAVED) from None


def _choose_recipe(relay: Relay, name: str) -> None:
    recipes = status_of(relay)["recipes"]
    if name not in recipes:
        raise HTTPException(422, f"The recipes are {', '.join(recipes)}.")
    _ask(relay, Request(BY, recipe=name))
    if not wait_for(lambda: status_of(relay)["recipe"] == name):
        raise HTTPException(504, "The line has not answered, and may yet switch. Check which recipe it shows.")


def _arm(setup: ConsoleSetup, relay: Relay) -> None:
    _ask(relay, Request(BY, armed=True))
    if wait_for(lambda: status_of(relay)["armed"]):
        return
    held_by = status_of(relay)["held_by"]
    if held_by and held_by != BY and not relay.stalled:
        raise HTTPException(409, f"The line stays disarmed by {held_by}.")
    # Otherwise the pickers would start to move whenever the line woke up.
    _disarm(setup, relay)
    raise HTTPException(504, "The line did not answer, so it stays disarmed.")


def _ask(relay: Relay, request: Request) -> None:
    if relay.stalled:
        raise HTTPException(503, "The line does not answer, so nothing was switched.")
    if status_of(relay)["ended"]:
        raise HTTPException(409, "The recording has ended, so there is nothing to switch.")
    relay.send(ExpiringRequest(request, time.monotonic() + ANSWER_S))
