"""The frames that show a piece best, and the names that it has been given from them."""

from collections.abc import Callable
from dataclasses import dataclass

from pickline.camera.frame import Picture
from pickline.geometry import area
from pickline.vision.naming import Namer
from pickline.vision.sighting import Sighting
from pickline.vision.window_detector import Naming

MOST_VIEWS = 2
CERTAIN = 0.7
"""A naming that is less certain than this is repeated from another look."""


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """A sighting, with the full-resolution picture that it was made from."""

    sighting: Sighting
    picture: Picture

    @property
    def quality(self) -> tuple[bool, float]:
        """A whole piece is best seen near the middle, and a cut one where most of it is in view."""
        seen = self.sighting
        return seen.whole, -abs(seen.centre_mm - seen.look.size_mm[0] / 2) if seen.whole else area(seen.box)


class Views:
    """The best views of one piece so far."""

    def __init__(self) -> None:
        self._views: list[View] = []
        self._namings: dict[Namer, dict[Sighting, Naming]] = {}

    @property
    def doubtful(self) -> bool:
        """Whether a naming is worth repeating."""
        return any(map(_doubtful, self._namings.values()))

    @property
    def best(self) -> View:
        return self._views[0]

    def add(self, view: View) -> None:
        self._views = sorted([*self._views, view], key=lambda each: each.quality, reverse=True)[:MOST_VIEWS]

    def naming(self, namer: Namer, name: Callable[[Namer, View], Naming], again: bool) -> Naming:
        """From the best view. With `again`, a doubtful one is repeated from another, and the more certain is kept."""
        namings = self._namings.setdefault(namer, {})
        if not namings:
            namings[self._views[0].sighting] = name(namer, self._views[0])
        others = [view for view in self._views if view.sighting.whole and view.sighting not in namings]
        if again and others and _doubtful(namings):
            namings[others[0].sighting] = name(namer, others[0])
        return max(namings.values(), key=lambda each: each.certainty)


def _doubtful(namings: dict[Sighting, Naming]) -> bool:
    return len(namings) < MOST_VIEWS and all(each.certainty < CERTAIN for each in namings.values())
