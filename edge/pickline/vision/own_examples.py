"""What a plant's own examples say of a piece."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pickline.arrays import Floats, Ints
from pickline.materials import Spellings
from pickline.vision.ridge import RidgeClassifier
from pickline.vision.shipped_vote import ShippedVote, softmax

LEAST_DISTANCE = 0.005
"""It is added to each cosine distance, as about what two pictures of one piece differ by."""
MOST_NEIGHBOURS = 2048
"""So many examples are searched for the nearest, which bounds the time that naming takes."""
RATIO_TO_MATERIAL = 2.5
"""The own examples reach so many times as far as the nearest shipped example of a material is. That is the centre of a
cluster, so it lies about half as far from a piece as another piece does."""
RATIO_TO_UNTAUGHT_MATERIAL = 0.7
"""It applies instead to a piece of a shipped material that the plant has neither taught nor given another name."""
RATIO_TO_COUNTER_EXAMPLE = (1.5, 3.0, 4.5, 6.0)
FARTHEST = (0.25, 0.3, 0.35, 0.4)
"""These two are for 1, 2, 3, and 4 or more taught materials. The more are taught, the fewer pieces are of none."""
NEAREST_WEIGHT = 0.6
"""Of the logarithm of a material's nearest distance in its logit. A regression alone can choose a material that has no
example anywhere near."""
EDGE_STEEPNESS = 8
"""How fast the score falls, to a half, as a piece nears the edge of the examples' reach."""


@dataclass(frozen=True, slots=True)
class EmbeddedExamples:
    """Examples as parallel sequences, the oldest first. An example may be followed by turned copies of itself."""

    materials: Sequence[str]
    pieces: Sequence[str]
    turned: Sequence[bool]
    rows: Floats
    """As `ShippedVote.row_of` gives them."""


class OwnVote:
    """A classifier of the materials that a plant has taught, with the test of whether a piece is within their reach.

    The nearest example says whether the own examples decide at all. It often has the wrong material, as the embedder
    has not learnt to tell these materials apart. So a regression, which finds how they differ, chooses among them.
    """

    def __init__(self, examples: EmbeddedExamples, shipped: ShippedVote) -> None:
        self.materials = tuple(dict.fromkeys(examples.materials))
        self._shipped = shipped
        numbers = {material: number for number, material in enumerate(self.materials)}
        classes = np.array([numbers[material] for material in examples.materials])
        self._classifier = RidgeClassifier(shipped.features(examples.rows), classes)
        # The more classes share the softmax, the larger the winner's lead must be for the same probability.
        self._logit_scale = 4 + 1.5 * math.log(len(self.materials))
        by_class = _searched(classes, ~np.array(examples.turned))
        searched = np.concatenate(by_class)
        self._neighbours = shipped.embedding(examples.rows[searched]).copy()
        self._neighbour_pieces = np.array([examples.pieces[row] for row in searched])
        self._class_starts = np.cumsum([0, *map(len, by_class[:-1])])
        self._ratios = self._ratios_to_shipped([shipped.likeliest(examples.rows[rows]) for rows in by_class])
        breadth = min(len(self.materials), len(FARTHEST)) - 1
        self._farthest = FARTHEST[breadth]
        self._ratio_to_counter_example = RATIO_TO_COUNTER_EXAMPLE[breadth]

    def by_material(self, row: Floats) -> Floats | None:
        """The probability of each of `materials`. None for a piece that is out of reach."""
        similarities = self._neighbours @ self._shipped.embedding(row)
        return self._within_reach(row, similarities, self._classifier.scores(self._shipped.features(row)))

    def by_material_left_out(self, rows: Floats, material: str, piece: str) -> Floats | None:
        """As `by_material` for the first of these rows, had they not been taught. They are all those of one piece."""
        similarities = self._neighbours @ self._shipped.embedding(rows[0])
        similarities[self._neighbour_pieces == piece] = -1
        scores = self._classifier.scores_left_out(self._shipped.features(rows), self.materials.index(material))
        return self._within_reach(rows[0], similarities, scores[0])

    def _ratios_to_shipped(self, likeliest_by_class: list[Ints]) -> Floats:
        """For each own material, the ratio that applies to a piece of each shipped material, and then of none."""
        ratios = np.full((len(self.materials), len(self._shipped.materials) + 1), RATIO_TO_MATERIAL)
        taught = Spellings(self.materials)
        for column, material in enumerate(self._shipped.materials):
            for number, likeliest in enumerate(likeliest_by_class):
                renamed = np.mean(likeliest == column) >= 0.5
                if material not in taught and not renamed:
                    ratios[number, column] = RATIO_TO_UNTAUGHT_MATERIAL
        return ratios

    def _within_reach(self, row: Floats, similarities: Floats, scores: Floats) -> Floats | None:
        distances = _distance(np.maximum.reduceat(similarities, self._class_starts))
        logits = self._logit_scale * scores - NEAREST_WEIGHT * np.log(distances)
        ratio_to_material = self._ratios[logits.argmax(), self._shipped.likeliest(row)]
        reach = min(
            self._farthest,
            float(ratio_to_material * _distance(self._shipped.nearest_material(row))),
            float(self._ratio_to_counter_example * _distance(self._shipped.nearest_counter_example(row))),
        )
        share_of_reach = float(distances.min()) / reach
        if share_of_reach > 1:
            return None
        return softmax(logits) / (1 + share_of_reach**EDGE_STEEPNESS)


def _distance(similarity: Floats | float) -> Floats:
    return np.asarray(np.maximum(1 - similarity, 0) + LEAST_DISTANCE)


def _searched(classes: Ints, upright: Ints) -> list[Ints]:
    """For each class, the rows to search: its latest examples, and an even sample of its older ones."""
    by_class = [np.flatnonzero(upright & (classes == number)) for number in range(classes.max() + 1)]
    room = MOST_NEIGHBOURS
    # What a small class does not use of its share goes to the larger ones.
    for done, number in enumerate(np.argsort([len(rows) for rows in by_class])):
        rows = by_class[number]
        count = min(len(rows), room // (len(by_class) - done))
        room -= count
        latest_from = len(rows) - count // 2
        older = np.linspace(0, latest_from, count - count // 2, endpoint=False).astype(int)
        by_class[number] = np.concatenate([rows[older], rows[latest_from:]])
    return by_class
