"""What really happens on the simulated line."""

import bisect
import functools
import itertools

from numpy.random import Generator
from pydantic import BaseModel, ConfigDict


class Drive(BaseModel):
    """The belt's speed: straight lines between (time_s, speed_mm_s) points from time 0, then constant."""

    model_config = ConfigDict(frozen=True)

    points: tuple[tuple[float, float], ...]

    @classmethod
    def steady(cls, speed_mm_s: float) -> "Drive":
        return cls(points=((0, speed_mm_s),))

    @classmethod
    def varying(cls, rng: Generator, speed_mm_s: float, seconds: float) -> "Drive":
        """Every few seconds, a ramp to between 0.7 and 1.3 times the speed."""
        points = [(0.0, speed_mm_s)]
        while points[-1][0] < seconds:
            points.append((points[-1][0] + rng.uniform(3, 6), points[-1][1]))
            points.append((points[-1][0] + 2, speed_mm_s * rng.uniform(0.7, 1.3)))
        return cls(points=tuple(points))

    def speed_at(self, time_s: float) -> float:
        index = self._index(time_s)
        (start_s, start), *rest = self.points[index : index + 2]
        return start + (rest[0][1] - start) * max(time_s - start_s, 0) / (rest[0][0] - start_s) if rest else start

    def travel_at(self, time_s: float) -> float:
        index = self._index(time_s)
        start_s, start = self.points[index]
        return self._travels[index] + (time_s - start_s) * (start + self.speed_at(time_s)) / 2

    @functools.cached_property
    def _travels(self) -> list[float]:
        legs = ((t1 - t0) * (v0 + v1) / 2 for (t0, v0), (t1, v1) in itertools.pairwise(self.points))
        return list(itertools.accumulate(legs, initial=0))

    def _index(self, time_s: float) -> int:
        return max(bisect.bisect_right(self.points, time_s, key=lambda point: point[0]) - 1, 0)


class TruePiece(BaseModel):
    """A piece as it really lies on the simulated belt."""

    model_config = ConfigDict(frozen=True)

    material: str
    belt_mm: float
    y_mm: float
    length_mm: float
    width_mm: float
    height_mm: float = 0
    outline_mm: list[tuple[float, float]] | None = None
    """From its centre, along x and y. None where only its box is known."""


class Truth(BaseModel):
    """The simulated belt's drive and all its pieces."""

    format: int = 1
    drive: Drive
    pieces: list[TruePiece]
    """In the order in which they arrive."""

    def near(self, belt_mm: float, within_mm: float) -> range:
        """The indices of the pieces whose centres are this near along the belt."""
        ends = belt_mm - within_mm, belt_mm + within_mm
        return range(*(bisect.bisect(self.pieces, end, key=lambda piece: piece.belt_mm) for end in ends))
