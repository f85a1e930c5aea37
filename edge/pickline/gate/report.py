"""The gate's HTML reports: the site's densities, and the decisions against inspections."""

from pathlib import Path
from typing import Any

import numpy as np

from pickline.gate.densities import Densities
from pickline.gate.evaluation import rows_of
from pickline.gate.judge import Judge
from pickline.gate.left_out import MOST_KEPT, LeftOut
from pickline.gate.loads import LoadTable
from pickline.gate.mixes import STEP
from pickline.gate.records import InspectedLoads
from pickline.pages import html_chart, html_page, html_paragraph, html_table

MOST_DOTS = 2000
STEPS_IN_BIN = 20
DENSITY_AXIS = "bulk density, t/m³"


def densities_page(densities: Densities, table: LoadTable) -> str:
    counts = [(kind.replace("_", "-"), f"{each.sum():,}") for kind, each in densities.counts.items()]
    sections = {
        "Pure loads": html_table([*counts], headings=("kind", "loads"), numbers=True),
        "Densities": _density_charts(densities),
        "Rows left out": _left_out(table.left_out),
    }
    used = sum(int(each.sum()) for each in densities.counts.values())
    return html_page("Bulk densities", sections, [_input(table, used)])


def evaluation_page(
    judge: Judge, basis_file: Path | None, table: LoadTable, loads: InspectedLoads, result: dict[str, Any]
) -> str:
    """`basis_file` holds the judge's densities or rule."""
    headings, *rows = rows_of(result)
    roc_titles = "share of the other loads accepted", "share of the inert loads accepted"
    sections = {
        "Decisions": html_table(rows, headings=list(map(str, headings)), numbers=True),
        "Loads": _loads_chart(judge, loads) + html_chart("ROC curve", {"": result["roc"]}, titles=roc_titles),
    }
    if isinstance(judge.basis, Densities):
        sections["Densities"] = _density_charts(judge.basis)
    sections["Rows left out"] = _left_out(table.left_out)
    source = f", from {basis_file}" if basis_file else ""
    method = f"Judged by {judge.method}{source}. A load is accepted above {judge.inert_above:.0%} inert by weight."
    return html_page("The gate against inspected loads", sections, [_input(table, result["loads"]), method])


def _input(table: LoadTable, used: int) -> str:
    sheet = f", sheet {table.dialect.sheet}" if table.dialect.sheet else ""
    return f"Made from {table.file}{sheet}. Rows used: {used:,}. Rows left out: {table.left_out.rows:,}."


def _left_out(left_out: LeftOut) -> str:
    html = html_table([(reason,) for reason in left_out.reasons])
    if len(left_out.reasons) == MOST_KEPT:
        html += html_paragraph(f"These are the first {MOST_KEPT}. The command's messages name them all.")
    return html


def _loads_chart(judge: Judge, loads: InspectedLoads) -> str:
    points = np.column_stack([loads.volume_m3, loads.weight_t])[:: len(loads.above) // MOST_DOTS + 1]
    above = loads.above[:: len(loads.above) // MOST_DOTS + 1]
    dots = {
        f"above {judge.inert_above:.0%} inert": points[above].tolist(),
        "not above": points[~above].tolist(),
    }
    weights = np.linspace(0.01, loads.weight_t.max(), 2000)
    boundary = []
    for volume in np.linspace(0.2, loads.volume_m3.max(), 40):
        accepted = weights[judge.margin(weights, np.full(len(weights), volume)) > 0]
        if len(accepted):
            boundary.append((volume, accepted[0]))
    caption = "The loads as inspected. The gate accepts those above the boundary."
    return html_chart(caption, {"boundary": boundary}, dots, ("volume, m³", "net weight, t"))


def _density_charts(densities: Densities) -> str:
    densest_step = int(np.flatnonzero(sum(densities.counts.values()))[-1])
    starts = np.arange(0, densest_step + 1, STEPS_IN_BIN)
    centres = (starts + STEPS_IN_BIN / 2) * STEP
    pure = {}
    for kind, counts in densities.counts.items():
        percents = 100 * np.add.reduceat(counts, starts) / counts.sum()
        pure[kind.replace("_", "-")] = np.column_stack([centres, percents]).tolist()
    explained = centres[densities.explains(centres)]
    mixed = {}
    for name, shares in zip(("median", "5% level", "95% level"), densities.share_by_weight(explained), strict=True):
        mixed[name] = np.column_stack([explained, 100 * shares]).tolist()
    caption = f"The pure loads, in steps of {STEPS_IN_BIN * STEP:g} t/m³"
    pure_chart = html_chart(caption, pure, titles=(DENSITY_AXIS, "% of the kind's loads"))
    return pure_chart + html_chart("A mixed load's inert share", mixed, titles=(DENSITY_AXIS, "% inert by weight"))
