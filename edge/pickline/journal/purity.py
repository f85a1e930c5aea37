"""The purity of a bin or of the belt, estimated from the answers of random audits."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from pickline.journal.periods import time_of

NORMAL_95 = 1.959964


@dataclass(frozen=True, slots=True)
class AuditedPiece:
    """One answer of an audit."""

    bin: int | None
    """None for a piece that stayed on the belt."""
    unix_ms: int
    weight: float
    """The number of pieces that it stands for."""
    material: str | None
    """What it really is. None if the picture shows no piece."""
    belongs: bool
    named_right: bool


@dataclass(frozen=True, slots=True)
class Estimate:
    """A share, with its 95% interval."""

    share: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Purity:
    """What the audits found in one bin, or with no bin on the belt. Shares are by count."""

    bin: int | None
    audited: int
    drawn_from: int
    """About how many pieces those stand for."""
    first: datetime
    last: datetime
    """When the first and the last of the audited pieces went by."""
    purity: Estimate
    """The share that is of a material which the recipe sends here."""
    named_right: Estimate
    by_material: dict[str, float]
    no_piece: int
    """Further pictures that showed no piece. They count in no share."""


def purity_by_bin(answers: Iterable[AuditedPiece]) -> list[Purity]:
    """The bins in their order, and then the belt."""
    by_bin = defaultdict(list)
    for answer in answers:
        by_bin[answer.bin].append(answer)
    bins = sorted(by_bin, key=lambda number: math.inf if number is None else number)
    return [_purity(by_bin[number]) for number in bins if any(answer.material for answer in by_bin[number])]


def estimate(hits: Sequence[bool], weights: Sequence[float]) -> Estimate:
    """Wilson's score interval. Unequal weights count as a smaller sample, of Kish's effective size."""
    share = sum(weight for hit, weight in zip(hits, weights, strict=True) if hit) / sum(weights)
    size = sum(weights) ** 2 / sum(weight**2 for weight in weights)
    pull = NORMAL_95**2 / size
    centre = (share + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4) / (1 + pull)
    return Estimate(share, max(centre - margin, 0), min(centre + margin, 1))


def _purity(answers: Sequence[AuditedPiece]) -> Purity:
    pieces = [answer for answer in answers if answer.material]
    weights = [piece.weight for piece in pieces]
    whole = sum(weights)
    by_material: dict[str, float] = defaultdict(float)
    for piece in pieces:
        by_material[str(piece.material)] += piece.weight / whole
    return Purity(
        bin=pieces[0].bin,
        audited=len(pieces),
        drawn_from=round(whole),
        first=time_of(min(piece.unix_ms for piece in pieces)),
        last=time_of(max(piece.unix_ms for piece in pieces)),
        purity=estimate([piece.belongs for piece in pieces], weights),
        named_right=estimate([piece.named_right for piece in pieces], weights),
        by_material=dict(sorted(by_material.items(), key=lambda each: -each[1])),
        no_piece=len(answers) - len(pieces),
    )
