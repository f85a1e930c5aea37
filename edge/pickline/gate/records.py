"""A site's own records: pure loads for the densities, and inspected loads to check a judge by."""

import logging
from dataclasses import dataclass

import numpy as np

from pickline.arrays import Floats
from pickline.errors import PicklineError
from pickline.gate.columns import has
from pickline.gate.densities import DENSEST, ROWS, Densities
from pickline.gate.loads import Complain, Loads, LoadTable, kinds_in, numbers, read_loads
from pickline.gate.mixes import STEP

log = logging.getLogger(__name__)

TAIL, GAP = 0.01, 1.4


@dataclass(frozen=True, slots=True, eq=False)
class Inspected:
    weight_t: Floats
    volume_m3: Floats
    above: Floats
    """Whether the inspector found the inert share above the threshold."""


def fit_densities(table: LoadTable, complain: Complain) -> Densities:
    counts = np.zeros(2 * ROWS, np.int64)
    for loads in read_loads(table, lambda columns: None if "kind" in columns else "the column kind"):
        inert, density = kinds_in(loads), _checked_density(loads)
        sound = loads.sound(table.file, complain)
        counts += np.bincount(np.round(density[sound] / STEP).astype(int) + ROWS * inert[sound], minlength=2 * ROWS)
    return Densities({"inert": _without_strays(counts[ROWS:]), "non_inert": _without_strays(counts[:ROWS])})


def _without_strays(counts: Floats) -> Floats:
    """Nothing else explains a density out there, so one mistyped record would decide every such load."""
    used, tail = np.flatnonzero(counts), TAIL * counts.sum()
    below, kept = np.cumsum(counts)[used], counts.copy()
    for gap in np.flatnonzero(used[1:] > GAP * used[:-1]).tolist():
        if below[gap] <= tail:
            kept[: used[gap] + 1] = 0
        elif below[-1] - below[gap] <= tail:
            kept[used[gap + 1] :] = 0
    if len(strays := np.flatnonzero(counts - kept) * STEP):
        places = ", ".join(f"{density:.3f}" for density in strays[:10])
        log.warning("Left out %d loads that lie far from their kind, at %s t/m³", (counts - kept).sum(), places)
    return kept


def read_inspected(table: LoadTable, share: float, complain: Complain) -> Inspected:
    def lacking(columns: set[str]) -> str | None:
        return None if "kind" in columns or has(columns, "inert") else "inert_share, inert_percent or kind"

    parts, highest = [], np.nan
    for loads in read_loads(table, lacking):
        if has(set(loads.chunk.columns), "inert"):
            loads.refuse(np.isnan(shares := numbers(loads.chunk, "inert")), lambda _: "it has no inert share")
            above = shares > share
            highest = np.fmax.reduce(np.append(shares, highest))
        else:
            above = kinds_in(loads)
        _checked_density(loads)
        sound = loads.sound(table.file, complain)
        parts.append((loads.weight_t[sound], loads.volume_m3[sound], above[sound]))
    if highest <= 0.01:
        raise PicklineError(f"{table.file}: no load is over 1% inert. For fractions, call the column inert_share.")
    return Inspected(*map(np.concatenate, zip(*parts, strict=True)))


def _checked_density(loads: Loads) -> Floats:
    density = loads.weight_t / np.maximum(loads.volume_m3, 1e-9)
    loads.refuse((density > DENSEST) | (density < STEP), lambda i: f"no waste has a density of {density[i]:.3g} t/m³")
    return np.asarray(density)
