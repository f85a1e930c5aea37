"""Which taught materials are confused: each piece is named as if it alone had not been taught."""

from collections import Counter
from dataclasses import dataclass

from pickline.materials import Spellings
from pickline.teaching.sampling import even_sample
from pickline.vision.card import UNKNOWN
from pickline.vision.example_embeddings import ExampleEmbeddings
from pickline.vision.examples import Examples
from pickline.vision.naming import Namer
from pickline.vision.runner import Runner

MOST_CHECKED = 200
"""Of each material's pieces. Of more, an even sample is checked."""
CONFUSED_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Confusion:
    """A material whose pieces often get one other name."""

    material: str
    named: str
    pieces: int
    checked: int


@dataclass(frozen=True, slots=True)
class Confusions:
    """The result of leaving each taught piece out."""

    names: dict[str, dict[str, int]]
    """For each material with two pieces or more, how many of its pieces got each name, the commonest first."""
    confused: list[Confusion]
    """The pairs that make up a tenth of a material's pieces or more, the worst first."""
    unchecked: list[str]
    """The materials that have only one piece."""


def confusions_in(examples: Examples, embedder: Runner) -> Confusions:
    """All the examples of a piece are left out together. The embeddings are cached in the file on the way."""
    untaught = Namer(embedder)
    embedded = ExampleEmbeddings(examples.path, untaught).read()
    if embedded is None:
        return Confusions({}, [], [])
    namer = untaught.with_examples(embedded)
    assert namer.own
    spellings = Spellings([*namer.materials, UNKNOWN])
    rows: dict[str, dict[str, list[int]]] = {}
    for row, (material, piece) in enumerate(zip(embedded.materials, embedded.pieces, strict=True)):
        rows.setdefault(spellings.of(material), {}).setdefault(piece, []).append(row)
    unchecked = [material for material, by_piece in rows.items() if len(by_piece) == 1]
    names = {}
    for material, by_piece in rows.items():
        if material in unchecked:
            continue
        counts = Counter[str]()
        for piece in even_sample(list(by_piece), MOST_CHECKED):
            of_piece = embedded.rows[by_piece[piece]]
            by_own_material = namer.own.by_material_left_out(of_piece, material, piece)
            counts[namer.decide(of_piece[0], by_own_material).material] += 1
        names[material] = dict(counts.most_common())
    return Confusions(names, _confused(names), unchecked)


def _confused(names: dict[str, dict[str, int]]) -> list[Confusion]:
    confused = []
    for material, counts in names.items():
        checked = sum(counts.values())
        for name, count in counts.items():
            if name not in (material, UNKNOWN) and count >= CONFUSED_SHARE * checked:
                confused.append(Confusion(material, name, count, checked))
    return sorted(confused, key=lambda each: each.pieces / each.checked, reverse=True)
