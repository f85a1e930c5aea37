"""Problems that last, told once when they begin and once when they end."""

import logging
import re
from collections.abc import Mapping

from typing_extensions import TypedDict

from pickline.events.bus import EventBus

log = logging.getLogger(__name__)

SETTLE_S = 0.5
"""A problem stops picks at once, but raises an alarm only when it has lasted this long."""


class Alarm(TypedDict):
    """A problem's beginning or its end."""

    source: str
    active: bool
    message: str


class Alarms:
    """A line's active alarms, by their sources."""

    def __init__(self, events: EventBus) -> None:
        self._events = events
        self._since_s: dict[str, float] = {}
        self.active: dict[str, str] = {}

    def update(self, problems: Mapping[str, str | None], now_s: float) -> None:
        """Any thread may call this, for sources of its own."""
        for source, problem in problems.items():
            if problem is None:
                self._since_s.pop(source, None)
                if source in self.active:
                    log.info("Alarm over: %s", source)
                    self._events.note("alarm", Alarm(source=source, active=False, message=self.active.pop(source)))
            elif now_s - self._since_s.setdefault(source, now_s) >= SETTLE_S and self._is_news(source, problem):
                log.warning("Alarm: %s: %s", source, problem)
                self.active[source] = problem
                self._events.note("alarm", Alarm(source=source, active=True, message=problem))

    def _is_news(self, source: str, problem: str) -> bool:
        """A measured figure that wavers is no new problem."""
        return re.sub(r"\d+", "", problem) != re.sub(r"\d+", "", self.active.get(source, ""))
