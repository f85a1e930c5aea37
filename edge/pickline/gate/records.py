"""A site's own records: pure loads for the densities, and inspected loads to check a judge by."""

from dataclasses import dataclass

import numpy as np

from pickline.arrays import Floats
from pickline.errors import PicklineError
from pickline.gate.columns import has, numbers
from pickline.gate.densities import DENSEST, ROWS, Densities
from pickline.gate.left_out import LeftOut
from pickline.gate.loads import Loads, LoadTable, kinds_in
from pickline.gate.mixes import STEP

OUTLIER_SHARE = 0.01
OUTLIER_GAP = 1.4
"""Up to OUTLIER_SHARE of a kind's loads are outliers, if densities this ratio apart part them from the rest."""


@dataclass(frozen=True, slots=True, eq=False)
class InspectedLoads:
    """Loads whose inert share an inspector has found."""

    weight_t: Floats
    volume_m3: Floats
    above: Floats
    """Whether the inert share is above the threshold."""


def fit_densities(table: LoadTable) -> Densities:
    counts = np.zeros(2 * ROWS, np.int64)
    for loads in table.read(lambda columns: None if "kind" in columns else "the column kind"):
        inert = kinds_in(loads)
        density = _checked_density(loads)
        valid = table.valid_rows(loads)
        counts += np.bincount(np.round(density[valid] / STEP).astype(int) + ROWS * inert[valid], minlength=2 * ROWS)
    inert_counts = _without_outliers(counts[ROWS:], "inert", table.left_out)
    non_inert_counts = _without_outliers(counts[:ROWS], "non-inert", table.left_out)
    return Densities({"inert": inert_counts, "non_inert": non_inert_counts})


def _without_outliers(counts: Floats, kind: str, left_out: LeftOut) -> Floats:
    """Nothing else explains a density out there, so one mistyped record would decide every such load."""
    used = np.flatnonzero(counts)
    most_outliers = OUTLIER_SHARE * counts.sum()
    cumulative = np.cumsum(counts)[used]
    kept = counts.copy()
    for gap in np.flatnonzero(used[1:] > OUTLIER_GAP * used[:-1]).tolist():
        if cumulative[gap] <= most_outliers:
            kept[: used[gap] + 1] = 0
        elif cumulative[-1] - cumulative[gap] <= most_outliers:
            kept[used[gap + 1] :] = 0
    outliers = counts - kept
    if outliers.any():
        places = ", ".join(f"{density:.3f}" for density in np.flatnonzero(outliers)[:10] * STEP)
        reason = f"Loads that lie far from the other {kind} loads were left out: {outliers.sum()}, at {places} t/m³."
        left_out.passed_over(reason, int(outliers.sum()))
    return kept


def read_inspected(table: LoadTable, threshold: float) -> InspectedLoads:
    parts = []
    highest_share = np.nan
    for loads in table.read(_lacking_inspection):
        if has(set(loads.chunk.columns), "inert"):
            shares = numbers(loads.chunk, "inert")
            loads.refuse(np.isnan(shares), lambda _: "it has no inert share")
            above = shares > threshold
            highest_share = np.fmax.reduce(np.append(shares, highest_share))
        else:
            above = kinds_in(loads)
        _checked_density(loads)
        valid = table.valid_rows(loads)
        parts.append((loads.weight_t[valid], loads.volume_m3[valid], above[valid]))
    if highest_share <= 0.01:
        raise PicklineError(f"{table.file}: no load is over 1% inert. For fractions, call the column inert_share.")
    return InspectedLoads(*map(np.concatenate, zip(*parts, strict=True)))


def _lacking_inspection(columns: set[str]) -> str | None:
    return None if "kind" in columns or has(columns, "inert") else "inert_share, inert_percent or kind"


def _checked_density(loads: Loads) -> Floats:
    density = loads.weight_t / np.maximum(loads.volume_m3, 1e-9)
    loads.refuse((density > DENSEST) | (density < STEP), lambda i: f"no waste has a density of {density[i]:.3g} t/m³")
    return np.asarray(density)
