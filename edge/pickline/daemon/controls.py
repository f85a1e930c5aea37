"""Arming and the choice of recipe, as people and stop inputs set them."""

import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from pickline.config.operator_state import LOST_RECIPE, UNREADABLE, OperatorState, Switches
from pickline.config.running import LineLock
from pickline.events.bus import EventBus
from pickline.events.requests import Request
from pickline.planning.recipe import Recipe
from pickline_bridge.link import drained

log = logging.getLogger(__name__)

WATCH_EVERY_S = 0.05


class Controls:
    """Whether the line is armed, and its recipe. Any thread may append to `requests`. The rest is the main loop's."""

    def __init__(
        self,
        state: OperatorState,
        lock: LineLock,
        armed: bool,
        recipes: Mapping[str, Recipe],
        requests: deque[Request],
        events: EventBus,
    ) -> None:
        self._state = state
        self._lock = lock
        self._events = events
        self._known = state.read()
        self._unsaved: dict[str, Any] = {}
        self._unannounced = True
        self._watched_s = 0.0
        self._failure: str | None = None
        self.requests = requests
        self.recipes = recipes
        self.held_by = self._known.held_by
        self.model_file = state.model_file(self._known)
        self.armed = armed and not self.held_by
        self._choose(self._known.recipe)
        self._tell("the start")
        self.save()

    @property
    def problem(self) -> str | None:
        if self._failure or not self.held_by:
            return self._failure
        return f"Disarmed by {self.held_by}. `pickline arm` arms the line again."

    def pickable(self, material: str, score: float) -> bool:
        """Whether any of the recipes takes such a piece. Any thread may ask."""
        return any(recipe.rule_for(material, score) for recipe in self.recipes.values())

    def update(self, stopped: Sequence[str]) -> None:
        """`stopped` names the devices whose stop input is active."""
        for request in drained(self.requests):
            self._carry_out(request)
        if time.monotonic() - self._watched_s >= WATCH_EVERY_S:
            self._watched_s = time.monotonic()
            self._follow_file()
        if stopped and (self.armed or not self.held_by):
            self._hold(f"the stop input of {stopped[0]}")

    def adopt(self, recipes: Mapping[str, Recipe]) -> None:
        """Goes on with recipes that have been loaded anew."""
        before = self.recipe
        self.recipes = recipes
        self._unannounced = True
        self._choose(before.name)
        if self.recipe != before:
            self._tell("a change of the config")

    def save(self) -> None:
        """Call when the picks have been taken back, for this waits for the disk."""
        try:
            if self._unsaved:
                self._state.change(**self._unsaved)
                self._known = self._known.model_copy(update=self._unsaved)
                self._unsaved = {}
                self._failure = None
        except OSError as error:
            self._failure = f"A disarm or a recipe cannot be saved: {error.strerror}. A restart would forget it."
        if self._unannounced and not self._failure:
            self._unannounced = False
            self._lock.renew()
            self._lock.announce(self.recipes)

    def _choose(self, name: str | None) -> None:
        """Without that recipe, other pieces would go to the bins than the operator chose, so the line is held."""
        self.recipe = self.recipes.get(name or "") or next(iter(self.recipes.values()))
        if name in (None, self.recipe.name):
            return
        self._unsaved["recipe"] = self.recipe.name
        if name != LOST_RECIPE:
            self._hold(f"the loss of the recipe {name} from the config")
        elif len(self.recipes) > 1:
            self._hold(f"{UNREADABLE.held_by}. The chosen recipe was lost with it, and is now {self.recipe.name}")

    def _carry_out(self, request: Request) -> None:
        switched = request.recipe is None or self._switch(request.recipe, request.by)
        if request.armed is False:
            self._hold(request.by)
        elif request.armed and switched:
            self._arm(request.by)

    def _arm(self, by: str) -> None:
        """Through the file, so that this and a disarm from elsewhere each have their turn."""
        try:
            self._state.arm(by)
        except OSError as error:
            log.warning("Cannot arm the line, as its switches cannot be saved: %s", error.strerror)
        else:
            self._unsaved.pop("held_by", None)
            self._follow_file()

    def _follow_file(self) -> None:
        known = self._known
        now = self._state.read()
        if _lost(known, now):
            self._restore()
            return
        self._known = now
        self.model_file = self._state.model_file(now)
        if now.recipe and now.recipe != known.recipe:
            self._switch(now.recipe, "a command")
        if now.held_by and (self.armed or now.held_by != known.held_by):
            self.armed = False
            self.held_by = now.held_by
            self._tell(now.held_by)
        elif not now.held_by and now.armings > known.armings and "held_by" not in self._unsaved:
            self.armed = True
            self.held_by = None
            self._tell(now.armed_by or "a command")

    def _restore(self) -> None:
        """Writes the file again from memory. It may have held a disarm that was never read, so the line is held."""
        self._unsaved = self._known.model_dump() | self._unsaved | {"recipe": self.recipe.name}
        self._unannounced = True
        if self.held_by != UNREADABLE.held_by:
            self._hold(str(UNREADABLE.held_by))

    def _switch(self, name: str, by: str) -> bool:
        if name not in self.recipes:
            log.warning("Ignored %s: it names the recipe %r, and this line has %s.", by, name, ", ".join(self.recipes))
            return False
        self.recipe = self.recipes[name]
        self._unsaved["recipe"] = name
        self._tell(by)
        return True

    def _hold(self, by: str) -> None:
        self.armed = False
        self.held_by = by
        self._unsaved["held_by"] = by
        self._tell(by)

    def _tell(self, by: str) -> None:
        fields = {"armed": self.armed, "recipe": self.recipe.name, "by": by, "bins": self.recipe.bins}
        self._events.note("switch", fields)


def _lost(known: Switches, now: Switches) -> bool:
    """Whether the file is damaged, gone, or was made anew by a command that found none."""
    forgotten = now.armings < known.armings or (known.recipe is not None and now.recipe is None)
    return now.recipe == LOST_RECIPE or forgotten
