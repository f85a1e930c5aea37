"""The sightings of one piece, and what they say of its place and material."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from pickline.arrays import Box
from pickline.belt.looks import Look
from pickline.sorting.shape import Shape

ROLLED_MM = 12.0
"""Sightings further apart than this on the belt mean that the piece has moved."""
TALLEST_MM = 250.0
LEAST_BASELINE_MM = 80.0
PARALLAX_FIT_MM = 4.0


@dataclass(frozen=True, slots=True)
class Viewpoint:
    """The point of the window under the camera, and the camera's height if that is known."""

    x_mm: float
    y_mm: float
    height_mm: float | None


@dataclass(frozen=True, slots=True, eq=False)
class Sighting:
    """A box in the window's millimetres. Its tail is the upstream end."""

    look: Look
    index: int
    """Its row in the look's detections."""
    tail: float
    y0: float
    front: float
    y1: float
    tail_cut: bool
    front_cut: bool
    scores: list[float]

    @property
    def travel_mm(self) -> float:
        return self.look.travel_mm

    @property
    def whole(self) -> bool:
        return not (self.tail_cut or self.front_cut)

    @property
    def presence(self) -> float:
        """How sure the model is of a piece, though it may be torn between materials."""
        return min(sum(self.scores), 1)

    @property
    def material(self) -> int:
        return self.scores.index(max(self.scores))


class Track:
    """`box` is fixed to the belt: its x are those of the window less the travel."""

    def __init__(self, first: Sighting) -> None:
        self.sightings = [first]
        self.box = _on_belt(first)
        self.tail_unseen = first.tail_cut
        self.presence = 0.0
        """How sure the looks are of a piece. One look alone is a ghost."""
        self.outlined: tuple[Sighting, Shape | None] | None = None
        self.classified: tuple[str, float] | None = None
        self.verdict: Literal["piece", "double"] | None = None
        """A track stays after its verdict, to take the sightings that are still to come."""

    def add(self, sighting: Sighting) -> None:
        """It replaces one from a part of the same look."""
        if self.sightings[-1].look.image is sighting.look.image:
            self.sightings.pop()
        seen, (tail, y0, front, y1) = _on_belt(sighting), self.box
        if sighting.whole:
            self.box = seen
        elif not any(earlier.whole for earlier in self.sightings):
            tail = min(tail, seen[0]) if sighting.tail_cut else seen[0]
            self.box = tail, min(y0, seen[1]), max(front, seen[2]), max(y1, seen[3])
        self.tail_unseen = self.tail_unseen and sighting.tail_cut
        # The first and the latest say all there is to say about a piece that goes on and on.
        self.sightings[:] = [*self.sightings[:4], *self.sightings[4:][-7:], sighting]
        self.presence = self._presence()

    def _presence(self) -> float:
        """The mean of the two best sightings. What stands still in the picture is a ghost."""
        first, last = self.sightings[0], self.sightings[-1]
        travel_mm = last.travel_mm - first.travel_mm
        if first.whole and last.whole and travel_mm > ROLLED_MM and abs(last.tail - first.tail) < travel_mm / 4:
            return 0
        best = sorted(sighting.presence for sighting in self.sightings)[-2:]
        return sum(best) / 2

    def vote(self) -> tuple[int, float]:
        """The material's index and its mean score."""
        length = max(self.box[2] - self.box[0], 1)
        weights = [1 if s.whole else max(min((s.front - s.tail) / length, 1) ** 2, 0.01) for s in self.sightings]
        totals = [
            sum(weight * score for weight, score in zip(weights, scores, strict=True))
            for scores in zip_longest(*(sighting.scores for sighting in self.sightings), fillvalue=0.0)
        ]
        return totals.index(max(totals)), max(totals) / sum(weights)

    def to_outline(self) -> Sighting | None:
        """The latest sighting of the whole piece, unless it has been outlined as it lies there."""
        seen = next((sighting for sighting in reversed(self.sightings) if sighting.whole), None)
        return None if seen and self.outlined and _lies_alike(seen, self.outlined[0]) else seen

    def locate(self, camera: Viewpoint) -> tuple[Box, float | None, bool]:
        """Its box on the belt, free of parallax; how much that swelled it; and if it rolled since last seen whole."""
        whole = [sighting for sighting in self.sightings if sighting.whole]
        if not whole:
            return self.box, None, False
        swell = _swell(whole, camera) or _swell(whole[:-1], camera)
        boxes = [_on_belt(sighting, camera, swell or 1) for sighting in whole]
        steady = [box for box in boxes if max(abs(a - b) for a, b in zip(box, boxes[-1], strict=True)) < ROLLED_MM]
        tail, y0, front, y1 = (sum(sides) / len(steady) for sides in zip(*steady, strict=True))
        if self.sightings[-1].front_cut:
            # Its tail still shows whether it has rolled since.
            part = _on_belt(self.sightings[-1], camera, swell or 1)
            along, across = part[0] - tail, min(part[1] - y0, 0) + max(part[3] - y1, 0)
            if max(abs(along), abs(across)) > ROLLED_MM:
                return (tail + along, y0 + across, front + along, y1 + across), swell, True
        return (tail, y0, front, y1), swell, False


def _on_belt(seen: Sighting, camera: Viewpoint | None = None, swell: float = 1) -> Box:
    x, y = (camera.x_mm, camera.y_mm) if camera else (0, 0)
    along = x - seen.travel_mm
    return (
        along + (seen.tail - x) / swell,
        y + (seen.y0 - y) / swell,
        along + (seen.front - x) / swell,
        y + (seen.y1 - y) / swell,
    )


def _lies_alike(seen: Sighting, other: Sighting) -> bool:
    """By its sizes and its place across the belt. Parallax shifts it along the belt, and turns nothing."""
    changes = seen.front - seen.tail - (other.front - other.tail), seen.y0 - other.y0, seen.y1 - other.y1
    return max(map(abs, changes)) < ROLLED_MM / 2


def _swell(whole: list[Sighting], camera: Viewpoint) -> float | None:
    """A piece of height h under a camera at H seems H / (H - h) times as large and as fast as the belt."""
    if not camera.height_mm or not whole or whole[-1].travel_mm - whole[0].travel_mm < LEAST_BASELINE_MM:
        return None
    first, last = whole[0], whole[-1]
    swell = (last.tail + last.front - first.tail - first.front) / 2 / (last.travel_mm - first.travel_mm)
    if swell < 0.98 or camera.height_mm * (1 - 1 / swell) > TALLEST_MM:
        return None
    boxes = [_on_belt(sighting, camera, swell) for sighting in whole]
    centres = zip(*(((tail + front) / 2, (y0 + y1) / 2) for tail, y0, front, y1 in boxes), strict=True)
    return max(swell, 1) if all(max(axis) - min(axis) < PARALLAX_FIT_MM for axis in centres) else None
