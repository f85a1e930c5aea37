"""The totals of a set of pieces."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from pickline.vision.card import UNKNOWN

SumRow = tuple[str, str, str, int, int, float, float]
SUM_COLUMNS = "material, state, reason, sum(pieces), sum(weighed), sum(mass_kg), sum(value)"
"""Gives a SumRow from any of the journal's tables of sums, grouped by the first three."""


@dataclass(slots=True)
class Sums:
    """The totals of the pieces that ended in a period or a load."""

    label: str
    start: datetime
    partial: bool = False
    """Whether only a part of the period is counted: the report cuts it, or it is still under way."""
    pieces: int = 0
    unweighed: int = 0
    """Pieces whose mass cannot be estimated."""
    unrecognised_share: float = 0
    """Of the pieces, those that are `unknown`."""
    value_recovered: float = 0
    value_lost: float = 0
    value_unconfirmed: float = 0
    by_material: Counter[str] = field(default_factory=Counter)
    kg_by_material: dict[str, float] = field(default_factory=dict)
    by_state: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, rows: Iterable[SumRow]) -> None:
        for material, state, reason, pieces, weighed, kg, value in rows:
            self.pieces += pieces
            self.unweighed += pieces - weighed
            self.by_material[material] += pieces
            self.by_state[state] += pieces
            if weighed:
                self.kg_by_material[material] = self.kg_by_material.get(material, 0) + kg
            if state == "skipped":
                self.skipped[reason] += pieces
            if state == "picked":
                self.value_recovered += value
            elif state == "unconfirmed":
                self.value_unconfirmed += value
            else:
                self.value_lost += value
        self.unrecognised_share = self.by_material[UNKNOWN] / max(self.pieces, 1)
