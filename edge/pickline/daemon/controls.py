"""Arming and the choice of recipe, as people and stop inputs set them."""

import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence

from pickline.config.operator_state import UNREADABLE, OperatorState
from pickline.events.bus import EventBus
from pickline.events.requests import Request
from pickline.planning.recipe import Recipe
from pickline_bridge.link import drained

log = logging.getLogger(__name__)

WATCH_EVERY_S = 0.05


class Controls:
    """Any thread may append to `requests`. The rest is the main loop's."""

    def __init__(
        self,
        operator_state: OperatorState,
        armed: bool,
        recipes: Mapping[str, Recipe],
        requests: deque[Request],
        events: EventBus,
    ) -> None:
        self._operator_state, self.recipes, self.requests, self._events = operator_state, recipes, requests, events
        self._known = operator_state.read()
        self.held_by, self.model_file = self._known.held_by, operator_state.model_file(self._known)
        self.armed = armed and not self.held_by
        self.recipe = recipes.get(self._known.recipe or "") or next(iter(recipes.values()))
        self._unsaved: dict[str, str] = {}
        self._watched_s = 0.0
        self._failure: str | None = None
        if self._known.recipe not in (None, self.recipe.name):
            # Other pieces would go to the bins than the ones that the operator chose.
            self._hold(f"the loss of the recipe {self._known.recipe} from the config")
            self._unsaved["recipe"] = self.recipe.name
        self._tell("the start")

    @property
    def problem(self) -> str | None:
        held = self.held_by and f"Disarmed by {self.held_by}. `pickline arm` arms the line again."
        return self._failure or held

    def pickable(self, material: str, score: float) -> bool:
        """Whether any of the recipes takes such a piece. Any thread may ask."""
        return any(recipe.rule_for(material, score) for recipe in self.recipes.values())

    def update(self, stopped: Sequence[str]) -> None:
        """`stopped` names the pickers whose stop input is active."""
        for request in drained(self.requests):
            self._carry_out(request)
        if time.monotonic() - self._watched_s >= WATCH_EVERY_S:
            self._watched_s = time.monotonic()
            self._follow_operator_state()
        if stopped and (self.armed or not self.held_by):
            self._hold(f"the stop input of {stopped[0]}")

    def save(self) -> None:
        """Call when the picks have been taken back, for this waits for the disk."""
        try:
            if self._unsaved:
                self._operator_state.change(**self._unsaved)
                self._known, self._unsaved, self._failure = self._known.model_copy(update=self._unsaved), {}, None
        except OSError as error:
            self._failure = f"The switches cannot be saved, so will not outlast a restart: {error.strerror}."

    def _carry_out(self, request: Request) -> None:
        if request.recipe is not None and not self._switch(request.recipe, request.by):
            request = Request(request.by, False if request.armed is False else None)
        if request.armed:
            self._arm(request.by)
        elif request.armed is not None:
            self._hold(request.by)

    def _arm(self, by: str) -> None:
        """Through the board, so that this and a disarm from elsewhere each have their turn."""
        try:
            self._operator_state.arm(by)
        except OSError as error:
            log.warning("Cannot arm the line, as its switches cannot be saved: %s", error.strerror)
        else:
            self._unsaved.pop("held_by", None)
            self._follow_operator_state()

    def _follow_operator_state(self) -> None:
        known, self._known = self._known, (now := self._operator_state.read())
        if now is not UNREADABLE:
            self.model_file = self._operator_state.model_file(now)
        if now.recipe and now.recipe != known.recipe:
            self._switch(now.recipe, "a command")
        if now.held_by and (self.armed or now.held_by != known.held_by):
            self.armed, self.held_by = False, now.held_by
            self._tell(now.held_by)
        elif not now.held_by and now.armings > known.armings and "held_by" not in self._unsaved:
            self.armed, self.held_by = True, None
            self._tell(now.armed_by or "a command")

    def _switch(self, name: str, by: str) -> bool:
        if name not in self.recipes:
            log.warning("Ignored %s: it names the recipe %r, and this line has %s.", by, name, ", ".join(self.recipes))
            return False
        self.recipe, self._unsaved["recipe"] = self.recipes[name], name
        self._tell(by)
        return True

    def _hold(self, by: str) -> None:
        self.armed, self.held_by, self._unsaved["held_by"] = False, by, by
        self._tell(by)

    def _tell(self, by: str) -> None:
        self._events.note("switch", {"armed": self.armed, "recipe": self.recipe.name, "by": by})
