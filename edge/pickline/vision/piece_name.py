"""What a network calls a piece."""

from dataclasses import dataclass

from pickline.vision.card import UNKNOWN


@dataclass(frozen=True, slots=True)
class Naming:
    """A name that a network has given a piece."""

    material: str
    score: float

    @property
    def certainty(self) -> float:
        """An unknown piece has the score of the likeliest material, so is the more certain the lower that is."""
        return 1 - self.score if self.material == UNKNOWN else self.score
