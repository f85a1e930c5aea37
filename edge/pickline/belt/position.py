"""Where the belt is, and whether that can be trusted."""

from dataclasses import dataclass, replace

READ_EVERY_S = 0.1
READ_EVERY = 1 / 10
"""Of the window."""
STEADY_MM = 1.5
OUTLIER_MM = 6.0
"""A steady belt cannot stray so far from one reading to the next."""
HARDEST_MM_S2 = 4000.0


@dataclass(frozen=True, slots=True)
class Counting:
    """How an encoder's raw count follows the travel."""

    at_zero: float
    mm_per_count: float
    bits: int

    def counts_in(self, length_mm: float) -> int:
        """Never 0, and negative where the encoder counts down."""
        return round(length_mm / self.mm_per_count) or (1 if self.mm_per_count > 0 else -1)


@dataclass(frozen=True, slots=True)
class Position:
    """The belt's travel and speed at one time."""

    time_s: float
    travel_mm: float
    speed_mm_s: float
    losses: int = 0
    """Rises each time that the belt's position is lost. Travel then starts from 0 again."""
    doubt: str | None = None
    """Why there must be no picks."""
    steady: bool = False
    """Whether the reading found the belt moving just as the one before had foretold."""
    counting: Counting | None = None
    independent: bool = False
    """Whether the travel since the reading before came from an encoder, a set speed or the grain, not from pieces."""

    def travel_at(self, time_s: float) -> float:
        return self.travel_mm + self.speed_mm_s * (time_s - self.time_s)

    def time_at(self, travel_mm: float) -> float:
        """Only while the belt moves."""
        return self.time_s + (travel_mm - self.travel_mm) / self.speed_mm_s

    def count_at(self, travel_mm: float) -> int | None:
        scale = self.counting
        return round(scale.at_zero + travel_mm / scale.mm_per_count) % (1 << scale.bits) if scale else None

    def carried_to(self, time_s: float) -> "Position":
        return replace(self, time_s=time_s, travel_mm=self.travel_at(time_s), steady=False)

    def outdated(self, time_s: float, frame_s: float, length_mm: float, speed_mm_s: float) -> bool:
        """Whether the frame after the one at `time_s` would come too late for the next reading."""
        gap_s = time_s + frame_s * 0.99 - self.time_s
        return gap_s > READ_EVERY_S or gap_s * abs(speed_mm_s) > READ_EVERY * length_mm
