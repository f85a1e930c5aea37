"""Watches each material's share of the latest pieces."""

from collections import Counter, deque
from collections.abc import Mapping

from pickline.daemon.events import Event

PIECES, LEAST_PIECES = 500, 100
CLEARS_AT = 0.9
"""Of the limit, so that a share which hovers there raises one alarm."""


class Shares:
    def __init__(self, limits: Mapping[str, float]) -> None:
        self._limits = {name.casefold(): (name, limit) for name, limit in limits.items()}
        self._latest: deque[str] = deque()
        self._counts: Counter[str] = Counter()
        self._over: dict[str, str] = {}
        self.problem: str | None = None

    def __call__(self, event: Event) -> None:
        if event["event"] != "piece":
            return
        self._latest.append(material := event["material"].casefold())
        self._counts[material] += 1
        if len(self._latest) > PIECES:
            self._counts[self._latest.popleft()] -= 1
        for key, (name, limit) in self._limits.items() if len(self._latest) >= LEAST_PIECES else ():
            share = self._counts[key] / len(self._latest)
            if share > limit * (CLEARS_AT if key in self._over else 1):
                self._over[key] = f"{name} is over {100 * limit:g}% of the latest pieces."
            else:
                self._over.pop(key, None)
        self.problem = " ".join(self._over.values()) or None
