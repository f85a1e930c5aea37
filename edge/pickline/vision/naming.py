"""Names a piece from its close-up."""

from collections.abc import Iterable, Sequence

import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.vision.card import PIECE, UNKNOWN, ShippedExamples
from pickline.vision.geometry import resize
from pickline.vision.predictor import Predictor


class Namer:
    """A classifier or an embedder, and the materials whose pieces it renames."""

    def __init__(
        self,
        network: Predictor,
        renamed: Iterable[str] = (PIECE,),
        min_score: float | None = None,
        spellings: Iterable[str] = (),
    ) -> None:
        """A material that is among the `spellings` in any letter case is spelt as it is there."""
        card = network.card
        assert card.input_size
        self.network = network
        self.size: Size = card.input_size
        """Of the close-ups that it takes."""
        self.min_score = card.min_score if min_score is None else min_score
        self._renamed = frozenset(name.casefold() for name in renamed)
        spelt = {name.casefold(): name for name in spellings}
        self.materials = tuple(spelt.get(name.casefold(), name) for name in card.materials)
        """The names that it gives, besides `unknown`."""

    def renames(self, material: str) -> bool:
        return material.casefold() in self._renamed

    def name(self, close_up: Image) -> tuple[str, float]:
        """The likeliest material and its probability. Under the threshold, the name is `unknown`."""
        by_material, _ = self.classify(close_up)
        score = float(by_material.max())
        return self.materials[by_material.argmax()] if score >= self.min_score else UNKNOWN, score

    def classify(self, close_up: Image) -> tuple[Floats, Floats]:
        """The probability of each material, and the features behind them. What is left to 1 is that of `unknown`."""
        shipped = self.network.card.examples
        if shipped is None:
            return self.network.classify(close_up)
        output = self.network.run(resize(close_up, self.size)).copy()
        similarities, embedding = np.split(output, [sum(shipped.counts.values())])
        by_material = probabilities(nearest_by_material(similarities, shipped), shipped.temperature)
        return by_material[[list(shipped.counts).index(name) for name in self.network.card.materials]], embedding


def materials_of(detected: Sequence[str], namers: Iterable[Namer]) -> list[str]:
    """All that a piece can be called in the end, given the detector's materials and the namers in their order."""
    materials = list(detected)
    for namer in namers:
        kept = [name for name in materials if not namer.renames(name) and name != UNKNOWN]
        materials = list(dict.fromkeys([*kept, *namer.materials, UNKNOWN]))
    return materials


def nearest_by_material(similarities: Floats, examples: ShippedExamples) -> Floats:
    """For each material of `examples.counts`, the similarity of its nearest example. The last axis is reduced."""
    starts = np.cumsum([0, *examples.counts.values()])[:-1]
    nearest = np.maximum.reduceat(similarities, starts, axis=-1)
    unknown = list(examples.counts).index(UNKNOWN)
    nearest[..., unknown] = np.maximum(nearest[..., unknown], examples.least_similarity)
    return np.asarray(nearest)


def probabilities(nearest: Floats, temperature: float) -> Floats:
    """The softmax over the last axis."""
    weights = np.exp((nearest - nearest.max(axis=-1, keepdims=True)) / temperature)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
