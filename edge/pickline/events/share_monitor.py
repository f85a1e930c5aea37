"""Watches each material's share of the latest pieces."""

from collections import Counter, deque
from collections.abc import Mapping

from pickline.events.bus import Event
from pickline.materials import Spellings

PIECES = 500
LEAST_PIECES = 100
CLEARS_AT = 0.9
"""Of the limit, so that a share which hovers there raises one alarm."""


class ShareMonitor:
    """A listener that has a problem while a material is over its share of the latest pieces."""

    def __init__(self, limits: Mapping[str, float]) -> None:
        self._limits = limits
        self._spellings = Spellings(limits)
        self._latest: deque[str] = deque()
        self._counts: Counter[str] = Counter()
        self._over: dict[str, str] = {}
        self.problem: str | None = None

    def __call__(self, event: Event) -> None:
        if event["event"] == "piece":
            self._count(self._spellings.of(event["material"]))
            self._check()

    def _count(self, material: str) -> None:
        self._latest.append(material)
        self._counts[material] += 1
        if len(self._latest) > PIECES:
            self._counts[self._latest.popleft()] -= 1

    def _check(self) -> None:
        if len(self._latest) < LEAST_PIECES:
            return
        for material, limit in self._limits.items():
            share = self._counts[material] / len(self._latest)
            if share > limit * (CLEARS_AT if material in self._over else 1):
                self._over[material] = f"{material} is over {100 * limit:g}% of the latest pieces."
            else:
                self._over.pop(material, None)
        self.problem = " ".join(self._over.values()) or None
