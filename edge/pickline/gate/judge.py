"""From a load's weight and volume to a decision."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pickline.arrays import Floats
from pickline.errors import PicklineError
from pickline.gate.densities import Densities
from pickline.gate.rule import PAPERS_RULE, Rule
from pickline.gate.tariff import Tariff

log = logging.getLogger(__name__)

File = str | Path | None
UNEXPLAINED = "no mix explains its density"
DISAGREES = "the photo and the weight disagree"
EVEN = 0.5
"""The chance at which BD-P's margin is 0."""
ALLOWANCE = 0.1
"""A surface may stray by this share from what lies under it."""
LEAST_VISIBLE = 0.1
"""Inert waste is about five times as dense as the rest, so half the weight is more than this of the volume."""


@dataclass(frozen=True, slots=True)
class Judge:
    basis: Densities | Rule = PAPERS_RULE
    inert_above: float = 0.5
    tariff: Tariff | None = None

    def __post_init__(self) -> None:
        if not 0 < self.inert_above < 1:
            raise PicklineError(f"The threshold is {self.inert_above:g}. Give a share between 0 and 1, such as 0.5.")
        edges = [band.inert_above for band in self.tariff.band[1:]] if self.tariff else []
        asked = {self.inert_above, *edges}
        if isinstance(self.basis, Rule) and (others := asked - {self.basis.inert_above}):
            raise PicklineError(
                f"The linear rule holds only for an inert share of {self.basis.inert_above:g}, not {max(others):g}.\n"
                "Make the site's densities with `pickline gate fit`, and give them."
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
        basis = Densities.load(densities) if densities else Rule.load(rule) if rule else PAPERS_RULE
        usual = basis.inert_above if isinstance(basis, Rule) else 0.5
        judge = cls(basis, usual if inert_above is None else inert_above, Tariff.load(tariff) if tariff else None)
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
        columns = self.loads(np.array([weight_t]), np.array([volume_m3]), seen and np.array([seen]))
        return {name: values[0] for name, values in columns.items()}

    def loads(self, weight_t: Floats, volume_m3: Floats, seen: Floats | None = None) -> dict[str, list[Any]]:
        """Column by column. In `seen`, a load with no photo has NaN."""
        density = weight_t / volume_m3
        explained, margin = self.basis.explains(density), self.margin(weight_t, volume_m3)
        above = margin > 0
        flagged = np.zeros(len(density), bool) if seen is None else explained & self._disagrees(density, above, seen)
        decided = explained & ~flagged
        columns: dict[str, list[Any]] = {
            "weight_t": weight_t.round(3).tolist(),
            "volume_m3": volume_m3.round(3).tolist(),
            "density_t_m3": density.round(3).tolist(),
            "decision": np.array(["inspect", "reject", "accept"], object)[decided * (1 + above)].tolist(),
            "accept": (decided & above).tolist(),
            "method": [self.method] * len(density),
        }
        if isinstance(self.basis, Densities):
            names = "probability", "inert_share", "inert_share_low", "inert_share_high"
            figures = margin + EVEN, *self.basis.share_by_weight(density)
            columns |= {name: _where(explained, each.round(4)) for name, each in zip(names, figures, strict=True)}
        if seen is not None:
            columns["photo_inert_share"] = _where(~np.isnan(seen[:, 0]), seen.mean(axis=1).round(4))
        reasons = np.array([UNEXPLAINED, None, DISAGREES], object)[explained * (1 + flagged)]
        return columns | self._charges(weight_t, volume_m3, decided) | {"reason": reasons.tolist()}

    def margin(self, weight_t: Floats, volume_m3: Floats, share: float | None = None) -> Floats:
        """Above 0 where the inert share is more likely than not above `share`, and the larger the surer."""
        if isinstance(self.basis, Rule):
            return self.basis.margin_t(weight_t, volume_m3)
        return self.basis.chance_above(weight_t / volume_m3, share or self.inert_above) - EVEN

    def _disagrees(self, density: Floats, above: Floats, seen: Floats) -> Floats:
        """A photo shows area, which goes with volume and not with weight."""
        if isinstance(self.basis, Densities):
            low, high = self.basis.share_by_volume(density)
            return np.asarray((seen[:, 1] < low - ALLOWANCE) | (seen[:, 0] > high + ALLOWANCE))
        return np.where(above, seen[:, 1] < 2 * LEAST_VISIBLE * self.inert_above, seen[:, 0] > self.inert_above)

    def _charges(self, weight_t: Floats, volume_m3: Floats, decided: Floats) -> dict[str, list[Any]]:
        if not self.tariff:
            return {}
        bands, reached = self.tariff.band, np.zeros(len(weight_t), int)
        for band in bands[1:]:
            reached += self.margin(weight_t, volume_m3, band.inert_above) > 0
        # For the weight as it is shown, with half a cent rounded up.
        cents = np.floor(100 * weight_t.round(3) * np.array([band.fee_per_t for band in bands])[reached] + 0.500001)
        return {
            "destination": _where(decided, np.array([band.destination for band in bands], object)[reached]),
            "fee": _where(decided, cents / 100),
            "currency": [self.tariff.currency] * len(weight_t),
        }


def _where(known: Floats, values: Floats) -> list[Any]:
    return list((values if known.all() else np.where(known, values.astype(object), None)).tolist())  # type: ignore[call-overload]
