"""A report as CSV."""

import csv
import io
from collections.abc import Sequence

from pickline.journal.formatting import rounded
from pickline.journal.sums import Sums


def as_csv(rows: Sequence[Sums], total: Sums, label_prefix: str = "") -> bytes:
    """A user's words never begin a cell, so no spreadsheet takes one for a formula.

    A label that is a user's word needs `label_prefix` for that. The byte-order mark tells Excel that it is UTF-8.
    """
    text = io.StringIO()
    # Quoted, so that a spreadsheet which splits at semicolons starts no cell in the middle of a name.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["period", *_columns(total, total)])
    for sums in rows:
        writer.writerow([label_prefix + sums.label, *_columns(sums, total).values()])
    return text.getvalue().encode("utf-8-sig")


def _columns(sums: Sums, total: Sums) -> dict[str, float]:
    """`total` says which materials, states and reasons there are."""
    columns: dict[str, float] = {"pieces": sums.pieces}
    for name in sorted(total.by_material):
        columns[f"pieces: {name}"] = sums.by_material[name]
    for name in sorted(total.kg_by_material):
        columns[f"kg: {name}"] = float(rounded(sums.kg_by_material.get(name, 0)))
    for name in sorted(total.by_state):
        columns[f"ended: {name}"] = sums.by_state[name]
    for name in sorted(total.skipped):
        columns[f"skipped: {name}"] = sums.skipped[name]
    columns["value recovered"] = float(rounded(sums.value_recovered))
    columns["value lost"] = float(rounded(sums.value_lost))
    columns["value unconfirmed"] = float(rounded(sums.value_unconfirmed))
    columns["unrecognised share"] = round(sums.unrecognised_share, 4)
    columns["partial"] = int(sums.partial)
    return columns
