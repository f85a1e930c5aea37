"""The sightings of one piece, and what they say of its place and material."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pickline.arrays import Floats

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


@dataclass(frozen=True, slots=True)
class Sighting:
    """A box in the window's millimetres. Its tail is the upstream end."""

    travel_mm: float
    tail: float
    y0: float
    front: float
    y1: float
    tail_cut: bool
    front_cut: bool
    scores: list[float]

    @property
    def whole(self) -> bool:
        return not (self.tail_cut or self.front_cut)

    @property
    def presence(self) -> float:
        """How sure the model is of a piece, though it may be torn between materials."""
        return min(sum(self.scores), 1)


class Track:
    """`box` is fixed to the belt: its x are those of the window less the travel."""

    def __init__(self, first: Sighting) -> None:
        self.sightings = [first]
        self.box = _on_belt(first)
        self.tail_unseen = first.tail_cut
        self.verdict: Literal["piece", "double"] | None = None
        """A track stays after its verdict, to take the sightings that are still to come."""

    def add(self, sighting: Sighting) -> None:
        seen, (tail, y0, front, y1) = _on_belt(sighting), self.box
        if sighting.whole:
            self.box = seen
        elif not any(earlier.whole for earlier in self.sightings):
            tail = min(tail, seen[0]) if sighting.tail_cut else seen[0]
            self.box = tail, min(y0, seen[1]), max(front, seen[2]), max(y1, seen[3])
        self.tail_unseen = self.tail_unseen and sighting.tail_cut
        # The first and the latest say all there is to say about a piece that goes on and on.
        self.sightings = [*self.sightings[:4], *self.sightings[4:][-7:], sighting]

    @property
    def presence(self) -> float:
        """The mean of the two best sightings. One alone is a ghost, and so is what stands still in the picture."""
        first, last = self.sightings[0], self.sightings[-1]
        travel_mm = last.travel_mm - first.travel_mm
        if first.whole and last.whole and travel_mm > ROLLED_MM and abs(last.tail - first.tail) < travel_mm / 4:
            return 0
        best = sorted(sighting.presence for sighting in self.sightings)[-2:]
        return sum(best) / 2 if len(best) == 2 else 0

    def vote(self) -> tuple[int, float]:
        """The material's index and its mean score."""
        length = max(self.box[2] - self.box[0], 1)
        weights = [1 if s.whole else max(min((s.front - s.tail) / length, 1) ** 2, 0.01) for s in self.sightings]
        totals = [
            sum(weight * score for weight, score in zip(weights, scores, strict=True))
            for scores in zip(*(sighting.scores for sighting in self.sightings), strict=True)
        ]
        return totals.index(max(totals)), max(totals) / sum(weights)

    def locate(self, camera: Viewpoint) -> tuple[Floats, float | None]:
        """The piece's box on the belt, free of parallax, and its height where the looks reveal it."""
        whole = [sighting for sighting in self.sightings if sighting.whole]
        if not whole:
            return np.array(self.box), None
        swell = _swell(whole, camera) or _swell(whole[:-1], camera)
        boxes = np.array([_on_belt(sighting, camera, swell or 1) for sighting in whole])
        box = boxes[abs(boxes - boxes[-1]).max(axis=1) < ROLLED_MM].mean(axis=0)
        if self.sightings[-1].front_cut:
            box += _roll(box, _on_belt(self.sightings[-1], camera, swell or 1))
        return box, camera.height_mm * (1 - 1 / swell) if swell and camera.height_mm else None


def _on_belt(seen: Sighting, camera: Viewpoint | None = None, swell: float = 1) -> tuple[float, float, float, float]:
    x, y = (camera.x_mm, camera.y_mm) if camera else (0, 0)
    along = x - seen.travel_mm
    return (
        along + (seen.tail - x) / swell,
        y + (seen.y0 - y) / swell,
        along + (seen.front - x) / swell,
        y + (seen.y1 - y) / swell,
    )


def _swell(whole: list[Sighting], camera: Viewpoint) -> float | None:
    """A piece of height h under a camera at H seems H / (H - h) times as large and as fast as the belt."""
    if not camera.height_mm or not whole or whole[-1].travel_mm - whole[0].travel_mm < LEAST_BASELINE_MM:
        return None
    first, last = whole[0], whole[-1]
    swell = (last.tail + last.front - first.tail - first.front) / 2 / (last.travel_mm - first.travel_mm)
    if swell < 0.98 or camera.height_mm * (1 - 1 / swell) > TALLEST_MM:
        return None
    boxes = np.array([_on_belt(sighting, camera, swell) for sighting in whole])
    scatter_mm = np.ptp(boxes[:, :2] + boxes[:, 2:], axis=0).max() / 2
    return max(swell, 1) if scatter_mm < PARALLAX_FIT_MM else None


def _roll(box: Floats, part: tuple[float, float, float, float]) -> Floats:
    """How far a piece has moved, as its tail shows while its front is out of the window."""
    along = part[0] - box[0]
    across = min(part[1] - box[1], 0) + max(part[3] - box[3], 0)
    return np.array([along, across] * 2) if max(abs(along), abs(across)) > ROLLED_MM else np.zeros(4)
