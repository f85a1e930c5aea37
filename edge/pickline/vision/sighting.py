"""One box of one look."""

from dataclasses import dataclass

from pickline.arrays import Box
from pickline.vision.look import Look

EDGE = 0.01
"""Of the window's length. A box that ends this near the window's edge is taken to be cut by it."""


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
    presence: float
    """How sure the model is of a piece, though it may be torn between materials."""

    @property
    def box(self) -> Box:
        return self.tail, self.y0, self.front, self.y1

    @property
    def centre_mm(self) -> float:
        """Along the belt."""
        return (self.tail + self.front) / 2

    @property
    def travel_mm(self) -> float:
        return self.look.travel_mm

    @property
    def whole(self) -> bool:
        return not (self.tail_cut or self.front_cut)

    @property
    def middle_mm(self) -> tuple[float, float]:
        """The centre of its box."""
        return self.centre_mm, (self.y0 + self.y1) / 2

    @property
    def y0_cut(self) -> bool:
        """Whether it reaches the window's side at y = 0."""
        return self.y0 < EDGE * self.look.size_mm[0]

    @property
    def y1_cut(self) -> bool:
        """Whether it reaches the window's other side."""
        length_mm, width_mm = self.look.size_mm
        return self.y1 > width_mm - EDGE * length_mm

    @property
    def sides_touched(self) -> int:
        return self.y0_cut + self.y1_cut

    @property
    def material(self) -> int:
        return self.scores.index(max(self.scores))


def sightings_in(look: Look) -> list[Sighting]:
    start_mm = EDGE * look.size_mm[0]
    end_mm = (1 - EDGE) * look.size_mm[0]
    rows = zip(look.detections.boxes.tolist(), look.detections.scores.tolist(), strict=True)
    return [
        Sighting(look, index, tail, y0, front, y1, tail < start_mm, front > end_mm, scores, min(sum(scores), 1))
        for index, ((tail, y0, front, y1), scores) in enumerate(rows)
    ]
