"""What the examples and the head inside an embedder say of a piece."""

import numpy as np

from pickline.arrays import Floats, Ints
from pickline.vision.card import UNKNOWN, Card, ShippedExamples


class ShippedVote:
    """The reader of an embedder's output.

    The output is first reduced to a row, which is what is kept of an example: each material's nearest similarity, the
    head's logits, the embedding and the texture. A parameter called `rows` may be one row or a matrix.
    """

    def __init__(self, card: Card) -> None:
        assert card.examples
        self.materials = card.materials
        self._examples = card.examples
        self._nearest = NearestByMaterial(card.examples)
        names = list(card.examples.counts)
        self._material_columns = [names.index(name) for name in card.materials]
        self._other_columns = [column for column, name in enumerate(names) if name not in card.materials]
        self._logits_start = len(names)
        self._features_start = len(names) + (len(card.materials) if card.examples.has_head else 0)

    def row_of(self, output: Floats) -> Floats:
        count = self._nearest.count
        return np.concatenate([self._nearest(output[:count]), output[count:]])

    def features(self, rows: Floats) -> Floats:
        """The embedding, and then the texture."""
        return rows[..., self._features_start :]

    def embedding(self, rows: Floats) -> Floats:
        """It has length 1, and depends little on the belt and the light."""
        return rows[..., self._features_start : rows.shape[-1] - self._examples.texture_size]

    def nearest_material(self, row: Floats) -> float:
        """The similarity of the nearest example of a material."""
        return float(row[self._material_columns].max())

    def nearest_counter_example(self, row: Floats) -> float:
        return float(row[self._other_columns].max())

    def by_material(self, rows: Floats) -> Floats:
        """The probability of each material. What is left to 1 is that of `unknown`.

        The examples say whether the piece is of any of the materials, and the head says of which.
        """
        nearest = rows[..., : self._logits_start].copy()
        nearest[..., self._other_columns] += self._examples.margin
        by_examples = softmax(nearest / self._examples.temperature)[..., self._material_columns]
        if not self._examples.has_head:
            return by_examples
        by_head = softmax(rows[..., self._logits_start : self._features_start])
        return np.asarray(by_examples.sum(axis=-1, keepdims=True) * by_head)

    def likeliest(self, rows: Floats) -> Ints:
        """The index of the likeliest material, or the number of materials if it is more likely of none."""
        by_material = self.by_material(rows)
        return np.where(by_material.sum(axis=-1) > 0.5, by_material.argmax(axis=-1), len(self.materials))


class NearestByMaterial:
    """Reduces the similarities to all shipped examples to that of each material's nearest, along the last axis."""

    def __init__(self, examples: ShippedExamples) -> None:
        self.count = sum(examples.counts.values())
        self._starts = np.cumsum([0, *examples.counts.values()])[:-1]
        self._least = np.full(len(examples.counts), -np.inf, np.float32)
        self._least[list(examples.counts).index(UNKNOWN)] = examples.least_similarity

    def __call__(self, similarities: Floats) -> Floats:
        return np.asarray(np.maximum(np.maximum.reduceat(similarities, self._starts, axis=-1), self._least))


def softmax(logits: Floats) -> Floats:
    """Over the last axis."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
