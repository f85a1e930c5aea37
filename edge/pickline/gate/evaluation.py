"""How a judge's decisions agree with inspections."""

from typing import Any

import numpy as np

from pickline.errors import PicklineError
from pickline.gate.judge import Judge
from pickline.gate.records import InspectedLoads
from pickline.pages import Table
from pickline.roc import area_under, roc

ROC_POINTS = 500
DECISIONS = "accept", "reject", "inspect"


def evaluate(judge: Judge, loads: InspectedLoads) -> dict[str, Any]:
    """Loads that go to inspection are counted, and left out of the accuracy and the curve."""
    margins = judge.margin(loads.weight_t, loads.volume_m3)
    decided = judge.basis.explains(loads.weight_t / loads.volume_m3)
    accepted = margins > 0
    by_decision = {"accept": decided & accepted, "reject": decided & ~accepted, "inspect": ~decided}
    if len(np.unique(loads.above[decided])) < 2:
        raise PicklineError(f"It takes loads on both sides of an inert share of {judge.inert_above:g}.")
    false_rates, true_rates = roc(loads.above[decided], margins[decided])
    shown = np.unique(np.linspace(0, len(true_rates) - 1, ROC_POINTS).astype(int))
    confusion = {}
    for truth, rows in (("above", loads.above), ("not above", ~loads.above)):
        confusion[truth] = {decision: int(by_decision[decision][rows].sum()) for decision in DECISIONS}
    return {
        "method": judge.method,
        "inert_above": judge.inert_above,
        "loads": len(loads.above),
        "accuracy": round(float((accepted == loads.above)[decided].mean()), 4),
        "auc": area_under(false_rates, true_rates),
        "confusion": confusion,
        "roc": np.column_stack([false_rates, true_rates])[shown].round(4).tolist(),
    }


def rows_of(result: dict[str, Any]) -> Table:
    """The first row holds the headings."""
    return [
        (f"{result['loads']:,} loads, by {result['method']}", *DECISIONS),
        *((f"{truth} {result['inert_above']:g} inert", *row.values()) for truth, row in result["confusion"].items()),
        ("accuracy", f"{result['accuracy']:.1%}", "", ""),
        ("AUC", f"{result['auc']:.4f}", "", ""),
    ]
