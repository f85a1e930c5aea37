"""A stretch of time or a load as one HTML file."""

import base64
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from pickline.journal.formatting import amount, percent
from pickline.journal.history import History
from pickline.journal.loads import LoadSummary, MarkedLoad
from pickline.journal.purity import Estimate, Purity
from pickline.journal.sums import Sums
from pickline.pages import Table, html_page, html_paragraph, html_table

STATES = "picked", "missed", "unconfirmed", "skipped", "not_wanted"
MOST_COLUMNS = 6
"""Of figures in one table, so that it fits across A4."""
PART = "A period marked (part) is not counted whole: this report cuts it, or it is still under way."
PURITY = (
    "Purity is the share of the pieces, by count, whose true material the recipe sends there. It comes from pictures "
    "that were drawn at random and named by an operator. The 95% interval is in brackets."
)
Columns = Mapping[str, Callable[[Sums], str]]


def history_as_html(line: str, history: History) -> str:
    total = history.total
    sections = _overview(total, history.purity) | _period_by_period(history) | {"Alarms": _alarms(history)}
    about = [f"This time was not over when the report was made, at {_minute(datetime.now())}."] if total.partial else []
    return html_page(f"{line}: {_minute(total.start)} to {_minute(history.end)}", sections, about)


def load_as_html(line: str, load: LoadSummary, pictures: Mapping[str, Sequence[bytes]]) -> str:
    sections = _overview(load.total, load.purity)
    for material, jpegs in pictures.items():
        count = load.total.by_material[material]
        sections[f"Pictures of {material}: {len(jpegs):,} of {count:,}, drawn at random"] = _pictures(jpegs)
    return html_page(f"{line}: load {load.total.label}", sections, [_feeding(part) for part in load.parts])


def _overview(total: Sums, purity: Sequence[Purity]) -> dict[str, str]:
    summary: Table = [
        ("Pieces", _count(total.pieces)),
        ("Unrecognised", percent(total.unrecognised_share)),
        ("Estimated kg", amount(sum(total.kg_by_material.values()))),
        ("Value recovered", amount(total.value_recovered)),
        ("Value unconfirmed", amount(total.value_unconfirmed)),
        ("Value lost", amount(total.value_lost)),
    ]
    masses = _shares(total.kg_by_material, amount)
    if total.unweighed:
        masses += html_paragraph(f"{total.unweighed:,} pieces are left out, as no weight is set for their material.")
    return {
        "Summary": html_table(summary, numbers=True),
        "Pieces by material": _shares(total.by_material, _count),
        "Estimated kilograms": masses,
        "How pieces ended": _shares({_words(state): count for state, count in total.by_state.items()}, _count),
        "Why pieces were skipped": _shares(total.skipped, _count),
        "Purity": _purity(purity),
    }


def _period_by_period(history: History) -> dict[str, str]:
    total = history.total
    most = max((period.pieces for period in history.periods), default=0) or 1
    throughput: Table = [
        (_label(period), _count(period.pieces), percent(period.unrecognised_share)) for period in history.periods
    ]
    bars = [period.pieces / most for period in history.periods]
    table = html_table(throughput, bars, ["Period", "Pieces", "Unrecognised"], numbers=True)
    if any(period.partial for period in history.periods):
        table += html_paragraph(PART)
    values: Columns = {
        "recovered": lambda sums: amount(sums.value_recovered),
        "unconfirmed": lambda sums: amount(sums.value_unconfirmed),
        "lost": lambda sums: amount(sums.value_lost),
    }
    groups = {
        "Materials": _columns(sorted(total.by_material), lambda sums: sums.by_material, _count),
        "Estimated kilograms": _columns(sorted(total.kg_by_material), lambda sums: sums.kg_by_material, amount),
        "Endings": _columns(STATES, lambda sums: sums.by_state, _count, _words),
        "Reasons for skipping": _columns(sorted(total.skipped), lambda sums: sums.skipped, _count),
        "Value": values,
    }
    sections = {f"Pieces by {history.by}": table}
    for title, columns in groups.items():
        if columns:
            sections[f"{title} by {history.by}"] = _narrow_tables(history, columns)
    return sections


def _columns(
    names: Sequence[str],
    figures: Callable[[Sums], Mapping[str, float]],
    written: Callable[[float], str],
    heading: Callable[[str], str] = str,
) -> Columns:
    def column(name: str) -> Callable[[Sums], str]:
        return lambda sums: written(figures(sums).get(name, 0))

    return {heading(name): column(name) for name in names}


def _narrow_tables(history: History, columns: Columns) -> str:
    """One table, or several if the columns would not fit across a page."""
    names = list(columns)
    tables = []
    for first in range(0, len(names), MOST_COLUMNS):
        shown = names[first : first + MOST_COLUMNS]
        rows: Table = [(_label(sums), *(columns[name](sums) for name in shown)) for sums in history.periods]
        rows.append(("Total", *(columns[name](history.total) for name in shown)))
        tables.append(html_table(rows, headings=["Period", *shown], numbers=True))
    return "<br>".join(tables)


def _shares(amounts: Mapping[str, float], written: Callable[[float], str]) -> str:
    whole = sum(amounts.values()) or 1
    ranked = sorted(amounts.items(), key=lambda each: -each[1])
    rows: Table = [(name, written(value), percent(value / whole)) for name, value in ranked]
    return html_table(rows, [value / whole for _, value in ranked], numbers=True)


def _purity(purities: Sequence[Purity]) -> str:
    if not purities:
        return html_paragraph("None of these pieces has been audited. The console's Audit view draws a sample.")
    rows: Table = [
        (
            "Left on the belt" if each.bin is None else f"Bin {each.bin}",
            _interval(each.purity),
            _interval(each.named_right),
            f"{each.audited:,} of about {each.drawn_from:,}, from {_minute(each.first)} to {_minute(each.last)}",
            ", ".join(f"{name} {percent(share)}" for name, share in each.by_material.items()),
        )
        for each in purities
    ]
    headings = "Place", "Purity", "Named right", "Pieces audited", "What they were"
    return html_table(rows, headings=headings) + html_paragraph(PURITY)


def _alarms(history: History) -> str:
    rows: Table = [
        (each.start, each.source, each.message, "active" if each.seconds is None else f"{each.seconds:,} s")
        for each in history.alarms
    ]
    table = html_table(rows, headings=["Start", "Source", "Message", "Lasted"])
    if history.alarm_count > len(rows):
        return html_paragraph(f"These are the latest {len(rows)} of {history.alarm_count:,} alarms.") + table
    return table


def _feeding(load: MarkedLoad) -> str:
    end = f"to {load.end}" if load.end else f"and still open at {_minute(datetime.now())}"
    return f"From {load.start} {end}, marked by {load.by}. {load.note or ''}"


def _pictures(jpegs: Sequence[bytes]) -> str:
    if not jpegs:
        return html_paragraph("No pictures are kept of these pieces.")
    sources = [f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for jpeg in jpegs]
    figures = "".join(f'<figure><img alt="A piece" src="{source}"></figure>' for source in sources)
    return f'<div class="pictures">{figures}</div>'


def _interval(estimate: Estimate) -> str:
    return f"{percent(estimate.share)} ({percent(estimate.low)} to {percent(estimate.high)})"


def _label(sums: Sums) -> str:
    return f"{sums.label} (part)" if sums.partial else sums.label


def _count(value: float) -> str:
    return f"{value:,}"


def _words(state: str) -> str:
    return state.replace("_", " ")


def _minute(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"
