"""How a judge's decisions agree with inspections, and the plots that show it."""

from typing import Any

import numpy as np

from pickline.errors import PicklineError
from pickline.gate.densities import Densities
from pickline.gate.judge import Judge
from pickline.gate.mixes import STEP
from pickline.gate.records import Inspected
from pickline.pages import Table, html_chart, html_page, html_table
from pickline.roc import area_under, roc

MOST_DOTS, ROC_POINTS, BIN = 2000, 500, 20
DECISIONS = "accept", "reject", "inspect"


def evaluate(judge: Judge, loads: Inspected) -> dict[str, Any]:
    """Loads that go to inspection are counted, and left out of the accuracy and the curve."""
    decisions = np.array(judge.loads(loads.weight_t, loads.volume_m3)["decision"])
    above, decided = loads.above, decisions != "inspect"
    if len(set(above[decided].tolist())) < 2:
        raise PicklineError(f"It takes loads on both sides of an inert share of {judge.inert_above:g}.")
    false, true = roc(above[decided], judge.margin(loads.weight_t, loads.volume_m3)[decided])
    shown = np.unique(np.linspace(0, len(true) - 1, ROC_POINTS).astype(int))
    return {
        "method": judge.method,
        "inert_above": judge.inert_above,
        "loads": len(above),
        "accuracy": round(float(((decisions == "accept") == above)[decided].mean()), 4),
        "auc": area_under(false, true),
        "confusion": {
            truth: {decision: int((decisions[own] == decision).sum()) for decision in DECISIONS}
            for truth, own in (("above", above), ("not above", ~above))
        },
        "roc": np.column_stack([false, true])[shown].round(4).tolist(),
    }


def rows_of(result: dict[str, Any]) -> Table:
    return [
        (f"{result['loads']} loads, by {result['method']}", *DECISIONS),
        *((f"{truth} {result['inert_above']:g} inert", *row.values()) for truth, row in result["confusion"].items()),
        ("accuracy", f"{result['accuracy']:.1%}", "", ""),
        ("AUC", f"{result['auc']:.4f}", "", ""),
    ]


def evaluation_page(judge: Judge, loads: Inspected, result: dict[str, Any]) -> str:
    points = np.column_stack([loads.volume_m3, loads.weight_t])
    dots = {name: points[own] for name, own in (("above", loads.above), ("not above", ~loads.above))}
    volumes = np.linspace(0.2, loads.volume_m3.max(), 40)
    weights = np.linspace(0.01, loads.weight_t.max(), 2000)
    accepted = [weights[judge.margin(weights, np.full(len(weights), volume)) > 0] for volume in volumes]
    boundary = [(volume, each[0]) for volume, each in zip(volumes, accepted, strict=True) if len(each)]
    shown = {name: each[:: len(each) // MOST_DOTS + 1].tolist() for name, each in dots.items()}
    sections = {
        "Decisions": html_table(rows_of(result)),
        "Loads": html_chart("As inspected, and the boundary", {"boundary": boundary}, shown, ("m³", "t"))
        + html_chart("ROC", {"": result["roc"]}, titles=("wrongly accepted", "rightly accepted")),
    }
    if isinstance(judge.basis, Densities):
        sections["Densities"] = density_charts(judge.basis)
    return html_page("The gate against inspected loads", sections)


def density_charts(densities: Densities) -> str:
    end = int(np.flatnonzero(sum(densities.counts.values()))[-1]) // BIN * BIN + BIN
    at = (np.arange(0, end, BIN) + BIN / 2) * STEP
    shares = {
        kind.replace("_", "-"): np.column_stack(
            [at, np.add.reduceat(counts[:end], np.arange(0, end, BIN)) / counts.sum()]
        )
        for kind, counts in densities.counts.items()
    }
    at = at[densities.explains(at)]
    names = "median", "5%", "95%"
    mixes = {name: np.column_stack([at, each]) for name, each in zip(names, densities.share_by_weight(at), strict=True)}
    return "".join(
        html_chart(caption, {name: points.tolist() for name, points in lines.items()}, titles=("t/m³", ""))
        for caption, lines in (("Share of the pure loads", shares), ("A mixed load's inert share", mixes))
    )
