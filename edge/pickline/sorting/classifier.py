"""The second look: a classifier on the line."""

from collections.abc import Iterable, Sequence

from pickline.arrays import Image
from pickline.vision.card import UNKNOWN
from pickline.vision.runner import Runner


class Classifier:
    def __init__(self, runner: Runner, chosen: Iterable[str], detected: Sequence[str], min_score: float | None) -> None:
        """It renames the pieces of the `chosen` ones among the detector's materials."""
        card, spellings = runner.card, {name.casefold(): name for name in detected}
        assert card.input_size
        self.runner, self.size, self._min_score = runner, card.input_size, min_score
        self.materials = frozenset(name.casefold() for name in chosen)
        self.names = [spellings.get(name.casefold(), name) for name in card.materials]
        """Its own materials. One that the detector knows too is spelt the detector's way."""

    def name(self, close_up: Image) -> tuple[str, float]:
        chances, _ = self.runner.classify(close_up)
        sure = self.runner.name_of(chances, self._min_score) != UNKNOWN
        return self.names[chances.argmax()] if sure else UNKNOWN, float(chances.max())
