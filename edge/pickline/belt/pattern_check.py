"""Notices when the picture's travel goes wrong on a pattern, such as ribs or evenly spaced pieces."""

from collections import deque

from pickline.belt.position import HARDEST_MM_S2, OUTLIER_MM, STEADY_MM, Position

WAVERING_READINGS = 8
"""A pattern is being misread if so many readings stray both ways from where they were expected."""


class PatternCheck:
    """The signs that one repeat of a pattern has passed for another."""

    def __init__(self, tolerance_scale: float) -> None:
        self._scale = tolerance_scale
        self._strays_mm: deque[float] = deque(maxlen=WAVERING_READINGS)

    def wavers(self, stray_mm: float) -> bool:
        """Takes each reading. They waver when the belt moves by nearly the pattern's spacing between two keyframes."""
        self._strays_mm.append(stray_mm)
        # A belt that brakes or starts strays one way only.
        most_mm = 2 * STEADY_MM * self._scale
        ahead = sum(each > most_mm for each in self._strays_mm)
        behind = sum(each < -most_mm for each in self._strays_mm)
        wavering = min(ahead, behind) >= 2
        if wavering:
            self._strays_mm.clear()
        return wavering

    def has_skipped(self, trusted: Position, time_s: float, travel_mm: float) -> bool:
        """Whether the travel has jumped since a trusted position, as no belt's can."""
        most_mm = 2 * OUTLIER_MM + HARDEST_MM_S2 * (time_s - trusted.time_s) ** 2 / 2
        return abs(travel_mm - trusted.travel_at(time_s)) > most_mm * self._scale
