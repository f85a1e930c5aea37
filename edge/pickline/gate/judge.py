"""From a load's weight and volume to a decision."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pickline.arrays import Floats
from pickline.errors import PicklineError
from pickline.gate.densities import Densities
from pickline.gate.rule import PAPERS_RULE, Rule
from pickline.gate.tariff import Tariff

log = logging.getLogger(__name__)

File = str | Path | None
Columns = dict[str, NDArray[Any]]
DECIMALS = {
    **dict.fromkeys(("weight_t", "volume_m3", "density_t_m3"), 3),
    **dict.fromkeys(("probability", "inert_share", "inert_share_low", "inert_share_high", "photo_inert_share"), 4),
    "fee": 2,
}
UNEXPLAINED = "no mix explains its density"
DISAGREES = "the photo and the weight disagree"
EVEN = 0.5
"""The probability at which BD-P's margin is 0."""
ALLOWANCE = 0.1
"""A surface may stray by this share from what lies under it."""
LEAST_VISIBLE = 0.1
"""Inert waste is about five times as dense as the rest, so half the weight is more than this of the volume."""


@dataclass(frozen=True, slots=True)
class Judge:
    """What decides loads: densities or a rule, the inert share to accept above, and a tariff if there is one."""

    basis: Densities | Rule = PAPERS_RULE
    inert_above: float = 0.5
    tariff: Tariff | None = None

    def __post_init__(self) -> None:
        if not 0 < self.inert_above < 1:
            raise PicklineError(f"The threshold is {self.inert_above:g}. Give a share between 0 and 1, such as 0.5.")
        edges = [band.inert_above for band in self.tariff.band[1:]] if self.tariff else []
        asked = {self.inert_above, *edges}
        if isinstance(self.basis, Rule) and asked != {self.basis.inert_above}:
            other = max(asked - {self.basis.inert_above})
            asker = "The tariff has a band above" if other in edges else "The threshold is"
            raise PicklineError(
                f"{asker} {other:g}, but the linear rule holds only for an inert share of {self.basis.inert_above:g}.\n"
                "Learn the site's densities with `pickline gate fit`, and give that file as --densities."
            )
        if edges and self.inert_above not in edges:
            raise PicklineError(
                f"The threshold is {self.inert_above:g}, so one band of the tariff would hold accepted and rejected "
                f"loads.\nGive one of {', '.join(map(str, edges))}."
            )

    @classmethod
    def of(cls, densities: File, rule: File, inert_above: float | None, tariff: File) -> "Judge":
        """From its files. The threshold is by default the rule's own."""
        if densities and rule:
            raise PicklineError("Give densities or a rule, not both.")
        basis: Densities | Rule = PAPERS_RULE
        if densities:
            basis = Densities.load(densities)
        elif rule:
            basis = Rule.load(rule)
        if inert_above is None:
            inert_above = basis.inert_above if isinstance(basis, Rule) else 0.5
        judge = cls(basis, inert_above, Tariff.load(tariff) if tariff else None)
        if basis is PAPERS_RULE:
            log.info("With no densities, this uses the linear rule that Yuan, Lu and Xue fitted to Hong Kong's loads.")
        return judge

    @property
    def method(self) -> str:
        if isinstance(self.basis, Densities):
            return "BD-P"
        return "the paper's linear rule" if self.basis == PAPERS_RULE else "the site's linear rule"

    def load(self, weight_t: float, volume_m3: float, seen: tuple[float, float] | None = None) -> dict[str, Any]:
        """`seen` is the least and the most that a photo shows to be inert, as shares of the visible load."""
        if not (0 < weight_t < np.inf and 0 < volume_m3 < np.inf):
            raise PicklineError(f"A load of {weight_t:g} t in {volume_m3:g} m³ cannot be. Both must be above 0.")
        columns = self.loads(np.array([weight_t]), np.array([volume_m3]), np.array([seen]) if seen else None)
        return {name: values[0] for name, values in columns.items()}

    def loads(self, weight_t: Floats, volume_m3: Floats, seen: Floats | None = None) -> dict[str, list[Any]]:
        """A list for each field. In `seen`, a load with no photo has NaN."""
        return {name: as_list(column) for name, column in self.columns(weight_t, volume_m3, seen).items()}

    def columns(self, weight_t: Floats, volume_m3: Floats, seen: Floats | None = None) -> Columns:
        """As `loads`, but in arrays, where a figure that is not known is NaN."""
        density = weight_t / volume_m3
        explained = self.basis.explains(density)
        margin = self.margin(weight_t, volume_m3)
        above = margin > 0
        disputed = np.zeros(len(density), bool)
        if seen is not None:
            disputed = explained & self._disagrees(density, above, seen)
        decided = explained & ~disputed
        columns: Columns = {
            "weight_t": weight_t,
            "volume_m3": volume_m3,
            "density_t_m3": density,
            "decision": _texts(["inspect", "reject", "accept"], decided * (1 + above)),
            "accept": decided & above,
            "method": _texts([self.method], np.zeros(len(density), int)),
        }
        columns |= self._shares(density, margin, explained)
        if seen is not None:
            columns["photo_inert_share"] = seen.mean(axis=1)
        columns |= self._charges(weight_t, volume_m3, decided)
        columns["reason"] = _texts([UNEXPLAINED, None, DISAGREES], explained * (1 + disputed))
        return {name: each.round(DECIMALS[name]) if name in DECIMALS else each for name, each in columns.items()}

    def margin(self, weight_t: Floats, volume_m3: Floats, share: float | None = None) -> Floats:
        """Above 0 where the inert share is more likely than not above `share`, and the larger the surer."""
        if isinstance(self.basis, Rule):
            return self.basis.margin_t(weight_t, volume_m3)
        return self.basis.probability_above(weight_t / volume_m3, share or self.inert_above) - EVEN

    def _shares(self, density: Floats, margin: Floats, explained: Floats) -> Columns:
        if not isinstance(self.basis, Densities):
            return {}
        median, low, high = self.basis.share_by_weight(density)
        figures = {
            "probability": margin + EVEN,
            "inert_share": median,
            "inert_share_low": low,
            "inert_share_high": high,
        }
        return {name: np.where(explained, each, np.nan) for name, each in figures.items()}

    def _disagrees(self, density: Floats, above: Floats, seen: Floats) -> Floats:
        """A photo shows area, which goes with volume and not with weight."""
        if isinstance(self.basis, Densities):
            low, high = self.basis.share_by_volume(density)
            return np.asarray((seen[:, 1] < low - ALLOWANCE) | (seen[:, 0] > high + ALLOWANCE))
        too_little = seen[:, 1] < 2 * LEAST_VISIBLE * self.inert_above
        too_much = seen[:, 0] > self.inert_above
        return np.where(above, too_little, too_much)

    def _charges(self, weight_t: Floats, volume_m3: Floats, decided: Floats) -> Columns:
        if not self.tariff:
            return {}
        bands = self.tariff.band
        reached = np.zeros(len(weight_t), int)
        for band in bands[1:]:
            reached += self.margin(weight_t, volume_m3, band.inert_above) > 0
        fees_per_t = np.array([band.fee_per_t for band in bands])[reached]
        # For the weight as it is shown, with half a cent rounded up.
        cents = np.floor(100 * weight_t.round(3) * fees_per_t + 0.500001)
        return {
            "destination": _texts([None, *(band.destination for band in bands)], decided * (1 + reached)),
            "fee": np.where(decided, cents / 100, np.nan),
            "currency": _texts([self.tariff.currency], np.zeros(len(weight_t), int)),
        }


def as_list(column: NDArray[Any]) -> list[Any]:
    """With None for NaN."""
    values: list[Any] = column.tolist()
    if column.dtype.kind == "f":
        for index in np.flatnonzero(np.isnan(column)).tolist():
            values[index] = None
    return values


def _texts(choices: list[str | None], numbers: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.array(choices, object)[numbers])
