"""Names a piece from its close-up."""

import copy
import threading
from collections.abc import Iterable, Sequence

import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.geometry import resize
from pickline.materials import Spellings
from pickline.vision.card import PIECE, UNKNOWN, ShippedExamples
from pickline.vision.own_examples import EmbeddedExamples, OwnExamples, distance_of
from pickline.vision.predictor import Predictor

NO_PIECE = "-"
"""The name of a finding that is like the plant's examples of what is no piece, such as a stain or a splice."""
OWN_REACH, OWN_REACH_OVER_UNKNOWN = 2.0, 3.0
"""A plant's own examples decide until their nearest is so many times as far as a shipped material's nearest, or as
the nearest shipped counter-example. Ratios hold for any embedder, however tightly it packs its classes."""
HANDOVER_STEEPNESS = 12
"""The own examples have nine tenths of the say at five sixths of that reach."""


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
        self._renamed = Spellings(renamed)
        self._vote = _Vote(card.examples, card.materials, None) if card.examples else None
        self.materials = tuple(map(Spellings(spellings).of, card.materials))
        """The names that it gives, besides `unknown`. NO_PIECE is among them once it has been taught."""
        self._network_lock = threading.Lock()

    def with_examples(self, examples: EmbeddedExamples | None) -> "Namer":
        """An embedder's namer with these own examples, in place of any that it has.

        The two share the compiled network, and take turns on it, so each may serve a thread of its own.
        """
        card = self.network.card
        assert card.examples
        own = OwnExamples(examples.materials, examples.embeddings) if examples else None
        namer = copy.copy(self)
        namer._vote = _Vote(card.examples, card.materials, own)
        namer.materials = namer._vote.materials
        return namer

    def renames(self, material: str) -> bool:
        return material in self._renamed

    def name(self, close_up: Image) -> tuple[str, float]:
        """The likeliest material and its probability. Under the threshold, the name is `unknown`."""
        return self.name_of(self.classify(close_up)[0])

    def name_of(self, by_material: Floats) -> tuple[str, float]:
        """As `name`, from the probabilities."""
        score = float(by_material.max())
        return self.materials[by_material.argmax()] if score >= self.min_score else UNKNOWN, score

    def classify(self, close_up: Image) -> tuple[Floats, Floats]:
        """The probability of each material, and the features behind them. What is left to 1 is that of `unknown`."""
        if self._vote is None:
            return self.network.classify(close_up)
        return self._vote.on(self._run(close_up))

    def embed(self, close_up: Image) -> Floats:
        """What an embedder makes of the close-up, as it is kept of an example."""
        shipped = self.network.card.examples
        assert shipped
        return self._run(close_up)[sum(shipped.counts.values()) :]

    def _run(self, close_up: Image) -> Floats:
        image = resize(close_up, self.size)
        with self._network_lock:
            return self.network.run(image).copy()


class _Vote:
    """How an embedder's shipped examples and a plant's own decide on a material."""

    def __init__(self, shipped: ShippedExamples, materials: Sequence[str], own: OwnExamples | None) -> None:
        self._shipped, self._own = shipped, own
        taught = tuple(map(Spellings(shipped.counts).add, own.materials)) if own else ()
        self.materials = tuple(name for name in dict.fromkeys([*materials, *taught]) if name != UNKNOWN)
        self._candidates = list(dict.fromkeys([*shipped.counts, *taught]))
        self._taught_columns = [self._candidates.index(name) for name in taught]
        self._material_columns = [self._candidates.index(name) for name in self.materials]
        self._reaches = np.array(
            [OWN_REACH if name in materials else OWN_REACH_OVER_UNKNOWN for name in shipped.counts]
        )

    def on(self, output: Floats) -> tuple[Floats, Floats]:
        """The probability of each material and the embedding, from the embedder's output."""
        similarities, embedding = np.split(output, [sum(self._shipped.counts.values())])
        nearest = nearest_by_material(similarities, self._shipped)
        by_candidate = np.zeros(len(self._candidates))
        by_candidate[: len(nearest)] = probabilities(nearest, self._shipped.temperature)
        if self._own:
            logits, distance = self._own.judge(embedding)
            own_share = self._own_share(distance, nearest)
            by_candidate *= 1 - own_share
            by_candidate[self._taught_columns] += own_share * probabilities(logits, 1)
        return by_candidate[self._material_columns], embedding

    def _own_share(self, distance: float, nearest: Floats) -> float:
        """Near 1 within the own examples' reach, and near 0 beyond it, where teaching changes nothing."""
        farthest = 1 - self._shipped.least_similarity
        reach = min((self._reaches * distance_of(nearest)).min(), farthest)
        return float(1 / (1 + (distance / reach) ** HANDOVER_STEEPNESS))


def materials_of(detected: Sequence[str], namers: Iterable[Namer]) -> list[str]:
    """All that a piece can be called in the end, given the detector's materials and the namers in their order."""
    materials = list(detected)
    for namer in namers:
        kept = [name for name in materials if not namer.renames(name) and name != UNKNOWN]
        given = [name for name in namer.materials if name != NO_PIECE]
        materials = list(dict.fromkeys([*kept, *given, UNKNOWN]))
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
