"""Whether a picker is far enough from the camera."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Deadline:
    """A picker acts at `place_mm`, and a piece must have been seen `delay_s` before it gets there."""

    place_mm: float = math.inf
    delay_s: float = 0

    def last_look_mm(self, speed_mm_s: float) -> float:
        """The furthest x at which a piece may be seen, and still be picked."""
        return self.place_mm - speed_mm_s * self.delay_s

    def fastest_mm_s(self, seen_at_mm: float) -> float:
        """The highest speed at which a piece that is last seen at that x can be picked."""
        return (self.place_mm - seen_at_mm) / self.delay_s

    def place_needed_mm(self, seen_at_mm: float, speed_mm_s: float) -> float:
        """Where the picker must be at the least, to take a piece that is last seen at that x."""
        return self.place_mm + seen_at_mm - self.last_look_mm(speed_mm_s)
