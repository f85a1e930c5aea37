"""How much of the belt the pieces cover."""

from collections import deque

from pickline.tracking.piece import Piece

STRETCH_MM = 5000


class Coverage:
    """The area of the latest pieces, as a share of the belt."""

    def __init__(self, window_mm: tuple[float, float]) -> None:
        self._length_mm, self._width_mm = window_mm
        self._pieces: deque[tuple[float, float]] = deque()

    def add(self, pieces: list[Piece]) -> None:
        self._pieces.extend((piece.belt_mm, piece.shape.area_mm2) for piece in pieces)
        while pieces and self._pieces[0][0] < pieces[-1].belt_mm - STRETCH_MM - self._length_mm:
            self._pieces.popleft()

    def share(self, travel_mm: float) -> float:
        """Of the last 5 m that have left the window, or of all that has in this run."""
        newest_mm = travel_mm - self._length_mm
        stretch_mm = min(travel_mm, STRETCH_MM)
        area_mm2 = sum(area for belt_mm, area in self._pieces if 0 <= newest_mm - belt_mm < stretch_mm)
        return min(area_mm2 / (stretch_mm * self._width_mm), 1) if stretch_mm > 0 else 0
