"""A piece as it is reported."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from pickline.vision.relief import Relief
from pickline.vision.shape import Shape


@dataclass(frozen=True, slots=True, eq=False)
class Piece:
    """One piece of waste, with its place on the belt."""

    id: str
    run_id: str
    material: str
    score: float
    belt_mm: float
    """The travel at which its centre was at x = 0."""
    y_mm: float
    length_mm: float
    width_mm: float
    height_mm: float | None
    """Of its top, above the belt."""
    looks: int
    time_s: float
    """The capture time of the last look, when its centre was at `x_mm`."""
    x_mm: float
    shape: Shape
    mass_kg: float | None = None
    whole: bool = True
    """Whether both its ends were seen, as they are but at the start and the end of a run."""
    detected_as: str | None = None
    """The detector's material, where `material` and `score` are the classifier's."""
    height_source: Literal["measured", "default"] | None = None
    """Whether its heights were measured, or are its material's default."""
    grasp_height_mm: float | None = None
    """Of its surface at the grasp point."""
    volume_mm3: float | None = None
    relief: Relief | None = None
    rough_height_mm: float | None = None
    """By the parallax of its box. It is good enough to warn of a tall piece, and not to grasp by."""

    @property
    def grasp_belt_mm(self) -> float:
        """The travel at which its grasp point was at x = 0."""
        return self.belt_mm - self.shape.grasp_mm[0]

    @property
    def grasp_y_mm(self) -> float:
        return self.y_mm + self.shape.grasp_mm[1]

    def as_event(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in _OWN_FIELDS}
        return own | {name: getattr(self.shape, name) for name in _SHAPE_FIELDS}


_OWN_FIELDS = {
    field.name: field.type for field in fields(Piece) if field.name not in ("shape", "relief", "rough_height_mm")
}
_SHAPE_FIELDS = {field.name: field.type for field in fields(Shape)}
EVENT_FIELDS = _OWN_FIELDS | _SHAPE_FIELDS
"""The names and the types of what `as_event` gives."""
