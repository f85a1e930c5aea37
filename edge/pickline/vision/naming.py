"""Names a piece from its close-up."""

import copy
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.geometry import resize
from pickline.materials import Spellings
from pickline.vision.card import PIECE, UNKNOWN
from pickline.vision.own_examples import EmbeddedExamples, OwnVote
from pickline.vision.predictor import Predictor
from pickline.vision.shipped_vote import ShippedVote

NO_PIECE = "-"
"""The name of a finding that is like the plant's examples of what is no piece, such as a stain or a splice."""


@dataclass(frozen=True, slots=True)
class Classification:
    """All that a namer says of one close-up."""

    material: str
    """One of the namer's materials, `unknown` or NO_PIECE."""
    score: float
    """The probability of that name. For `unknown`, that of the likeliest material."""
    by_material: Floats
    """The probability of each of the namer's materials. What is left to 1 is that of none of them."""
    features: Floats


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
        """For the network's own materials. A piece within reach of a plant's examples is named at any score."""
        self.materials = tuple(map(Spellings(spellings).of, card.materials))
        """The names that it gives, besides `unknown` and NO_PIECE. Those of the network come first."""
        self.shipped = ShippedVote(card) if card.examples else None
        self.own: OwnVote | None = None
        self._renamed = Spellings(renamed)
        self._network_lock = threading.Lock()

    def with_examples(self, examples: EmbeddedExamples | None) -> "Namer":
        """An embedder's namer with these own examples, in place of any that it has.

        The two share the compiled network, and take turns on it, so each may serve a thread of its own.
        """
        assert self.shipped
        namer = copy.copy(self)
        namer.materials = self.materials[: len(self.shipped.materials)]
        namer.own = None
        if examples:
            spellings = Spellings([*namer.materials, UNKNOWN])
            spelt = [spellings.add(material) for material in examples.materials]
            namer.own = OwnVote(replace(examples, materials=spelt), self.shipped)
            namer.materials = tuple(name for name in spellings.names if name not in (UNKNOWN, NO_PIECE))
        return namer

    def renames(self, material: str) -> bool:
        return material in self._renamed

    def name(self, close_up: Image) -> tuple[str, float]:
        """The material, which may be `unknown` or NO_PIECE, and its score."""
        classification = self.classification(close_up)
        return classification.material, classification.score

    def classify(self, close_up: Image) -> tuple[Floats, Floats]:
        """The probability of each material, and the features behind them."""
        classification = self.classification(close_up)
        return classification.by_material, classification.features

    def classification(self, close_up: Image) -> Classification:
        if self.shipped is None:
            return self._by_threshold(*self.network.classify(close_up))
        row = self.embed(close_up)
        return self.decide(row, self.own.by_material(row) if self.own else None)

    def embed(self, close_up: Image) -> Floats:
        """What an embedder makes of the close-up, as a row of `ShippedVote`."""
        assert self.shipped
        image = resize(close_up, self.size)
        with self._network_lock:
            return self.shipped.row_of(self.network.run(image))

    def decide(self, row: Floats, by_own_material: Floats | None) -> Classification:
        """The own examples decide if they have a vote. Otherwise the piece is named as if nothing had been taught."""
        assert self.shipped
        features = self.shipped.features(row)
        if self.own is None or by_own_material is None:
            by_material = np.zeros(len(self.materials))
            by_material[: len(self.shipped.materials)] = self.shipped.by_material(row)
            return self._by_threshold(by_material, features)
        by_name = dict(zip(self.own.materials, by_own_material.tolist(), strict=True))
        by_material = np.array([by_name.get(name, 0) for name in self.materials])
        material = self.own.materials[by_own_material.argmax()]
        score = float(by_material.max()) if material == UNKNOWN else by_name[material]
        return Classification(material, score, by_material, features)

    def _by_threshold(self, by_material: Floats, features: Floats) -> Classification:
        score = float(by_material.max())
        material = self.materials[by_material.argmax()] if score >= self.min_score else UNKNOWN
        return Classification(material, score, by_material, features)


def materials_of(detected: Sequence[str], namers: Iterable[Namer]) -> list[str]:
    """All that a piece can be called in the end, given the detector's materials and the namers in their order."""
    materials = list(detected)
    for namer in namers:
        kept = [name for name in materials if not namer.renames(name) and name != UNKNOWN]
        materials = list(dict.fromkeys([*kept, *namer.materials, UNKNOWN]))
    return materials
