"""One piece's way through the window."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pickline.arrays import Box, Floats
from pickline.geometry import bounds, corners
from pickline.tracking.piece import Piece
from pickline.vision.shape import Shape
from pickline.vision.sighting import Sighting

UNSEEN_STEPS = 1.5
"""A piece that is first seen within so many looks' travel of the upstream edge has come from there."""


@dataclass(frozen=True, slots=True, eq=False)
class Passage:
    """A reported piece, and where each look saw it."""

    number: int
    material: str
    score: float
    outline: Floats
    """In a box whose sides are 1 long."""
    times_s: Floats
    boxes: Floats
    """For each look, the whole piece's box in the window's millimetres."""
    best_s: float
    """The time of the look that showed it best."""
    came_from_upstream: bool = True
    reliable_entry: bool = True
    reliable_exit: bool = True
    """Whether the odometer could be trusted on the way to its first look, and to its last."""

    @classmethod
    def of(cls, number: int, piece: Piece, shape: Shape, sightings: Sequence[Sighting]) -> "Passage":
        outline = np.array(shape.outline_mm) if shape.outline_mm and len(shape.outline_mm) > 2 else corners(0, 0, 1, 1)
        box = bounds(outline)
        placed = [seen for seen in sightings if not (seen.tail_cut and seen.front_cut)]
        placed = placed or list(sightings)
        first = placed[0]
        return cls(
            number=number,
            material=piece.material,
            score=piece.score,
            outline=(outline - box[:2]) / np.maximum(box[2:] - box[:2], 1e-6),
            times_s=np.array([seen.look.time_s for seen in placed]),
            boxes=np.array([_whole_box(seen, placed, piece.length_mm) for seen in placed]),
            best_s=best_sighting(sightings).look.time_s,
            came_from_upstream=first.tail
            < first.look.step_mm * (UNSEEN_STEPS if first.look.since_last.reliable else 1),
            reliable_entry=first.look.since_last.reliable,
            reliable_exit=placed[-1].look.since_last.reliable,
        )

    def outline_in(self, box: Floats) -> Floats:
        return np.asarray(box[:2] + self.outline * (box[2:] - box[:2]))


def best_sighting(sightings: Sequence[Sighting]) -> Sighting:
    """The largest of those that show the piece whole, if any does."""
    return max(sightings, key=lambda seen: (seen.whole, (seen.front - seen.tail) * (seen.y1 - seen.y0)))


def _whole_box(seen: Sighting, sightings: Sequence[Sighting], length_mm: float) -> Box:
    """With the part put back that the window's edge has cut off, as the nearest look at the whole piece has it."""
    if seen.whole:
        return seen.box
    nearest = min(sightings, key=lambda other: (not other.whole, abs(other.look.time_s - seen.look.time_s)))
    if nearest.whole:
        length_mm = nearest.front - nearest.tail
    tail = min(seen.tail, seen.front - length_mm) if seen.tail_cut else seen.tail
    front = max(seen.front, tail + length_mm) if seen.front_cut else seen.front
    return tail, min(seen.y0, nearest.y0), front, max(seen.y1, nearest.y1)
