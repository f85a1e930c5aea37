"""The frames that show a piece best, and the names that it has been given from them."""

from collections.abc import Callable

from pickline.geometry import area
from pickline.vision.naming import Namer
from pickline.vision.piece_name import Naming
from pickline.vision.sighting import Sighting
from pickline.vision.stereo import View, baseline_mm

MOST_VIEWS = 2
CERTAIN = 0.7
"""A naming that is less certain than this is repeated from another look."""


class Views:
    """The best views of one piece so far."""

    def __init__(self) -> None:
        self._views: list[View] = []
        self._earliest: View | None = None
        """The first that shows it whole, or else the first. Close looks give a baseline only with this one."""
        self._namings: dict[Namer, dict[Sighting, Naming]] = {}

    @property
    def doubtful(self) -> bool:
        """Whether a naming is worth repeating."""
        return any(map(_doubtful, self._namings.values()))

    @property
    def best(self) -> View:
        return self._views[0]

    def add(self, view: View) -> None:
        self._views = sorted([*self._views, view], key=_quality, reverse=True)[:MOST_VIEWS]
        earliest = self._earliest and self._earliest.sighting
        if not earliest or not earliest.whole or earliest.look.travel_epoch != view.sighting.look.travel_epoch:
            self._earliest = view

    def stereo_pair(self, outlined: Sighting | None) -> tuple[View, View] | None:
        """A whole view, by choice the outlined one, and the best of those that give a baseline with it."""
        reference = next((view for view in self._views if view.sighting is outlined), self.best)
        others = [view for view in (*self._views, self._earliest) if view]
        partners = [view for view in others if baseline_mm(reference.sighting, view.sighting)]
        if not partners or not reference.sighting.whole:
            return None
        return reference, max(partners, key=_quality)

    def naming(self, namer: Namer, name: Callable[[Namer, View], Naming], again: bool) -> Naming:
        """From the best view. With `again`, a doubtful one is repeated from another, and the more certain is kept."""
        namings = self._namings.setdefault(namer, {})
        if not namings:
            namings[self.best.sighting] = name(namer, self.best)
        others = [view for view in self._views if view.sighting.whole and view.sighting not in namings]
        if again and others and _doubtful(namings):
            namings[others[0].sighting] = name(namer, others[0])
        return max(namings.values(), key=lambda each: each.certainty)


def _quality(view: View) -> tuple[bool, float]:
    """A whole piece is best seen near the middle, and a cut one where most of it is in view."""
    seen = view.sighting
    if seen.whole:
        return True, -abs(seen.centre_mm - seen.look.size_mm[0] / 2)
    return False, area(seen.box)


def _doubtful(namings: dict[Sighting, Naming]) -> bool:
    return len(namings) < MOST_VIEWS and all(each.certainty < CERTAIN for each in namings.values())
