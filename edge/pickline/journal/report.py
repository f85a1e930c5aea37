"""A history as one HTML file, and as CSV."""

import csv
import io
from collections.abc import Mapping

from pickline.journal.history import History, Sums
from pickline.pages import Table, html_page, html_table


def as_html(line: str, history: History) -> str:
    total = history.total
    values = {"recovered": total.value_recovered, "lost": total.value_lost, "unconfirmed": total.value_unconfirmed}
    unweighed = f"<p>{total.unweighed:,} pieces are left out, as their material has no kg_per_m2.</p>"
    alarms: Table = [
        (each.start, each.source, each.message, "active" if each.seconds is None else f"{each.seconds} s")
        for each in history.alarms
    ]
    sections = {
        f"{total.pieces:,} pieces, by material": _shares(total.by_material),
        "Estimated kilograms": _shares(total.kg_by_material) + unweighed * bool(total.unweighed),
        "How they ended": _shares(total.by_state),
        "Why pieces were skipped": _shares(total.skipped),
        "Value": _shares(values),
        "Period by period": f'<div class="wide">{html_table(_rows(history))}</div>',
        "The latest alarms": html_table(alarms),
    }
    return html_page(f"{line}: {total.start:%Y-%m-%d %H:%M} to {history.end:%Y-%m-%d %H:%M}", sections)


def as_csv(history: History) -> bytes:
    """With a byte-order mark, by which Excel knows UTF-8."""
    text = io.StringIO()
    # Quoted, so that a spreadsheet which splits at semicolons starts no cell in the middle of a name.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(_rows(history))
    return text.getvalue().encode("utf-8-sig")


def _rows(history: History) -> Table:
    """A user's words never begin a cell, so no spreadsheet takes one for a formula."""
    names = list(_columns(history.total, history.total))
    return [("period", *names), *((each.label, *_columns(each, history.total).values()) for each in history.periods)]


def _columns(sums: Sums, total: Sums) -> dict[str, float]:
    columns: dict[str, float] = {"pieces": sums.pieces}
    for title, part in (
        ("pieces", "by_material"),
        ("kg", "kg_by_material"),
        ("ended", "by_state"),
        ("skipped", "skipped"),
    ):
        columns |= {
            f"{title}: {name}": round(getattr(sums, part).get(name, 0), 1) for name in sorted(getattr(total, part))
        }
    return columns | {
        f"value {kind}": round(getattr(sums, f"value_{kind}"), 2) for kind in ("recovered", "lost", "unconfirmed")
    }


def _shares(amounts: Mapping[str, float]) -> str:
    whole = sum(amounts.values()) or 1
    ranked = sorted(amounts.items(), key=lambda each: -each[1])
    return html_table(
        [(name, f"{amount:,.0f}", f"{amount / whole:.1%}") for name, amount in ranked], [a / whole for _, a in ranked]
    )
