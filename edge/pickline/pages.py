"""Reports as single HTML files."""

from collections.abc import Mapping, Sequence
from html import escape

Table = list[tuple[object, ...]]
STYLE = """body{font:15px/1.5 system-ui,sans-serif;max-width:60em;margin:2em auto;padding:0 1em;color:#1c2430}
table{border-collapse:collapse}td{padding:.25em 1.5em .25em 0;border-bottom:1px solid #dde2e8;vertical-align:top}
h2{margin-top:1.6em;font-size:1.1em}figure{display:inline-block;margin:1em 1em 0 0}svg{background:#f3f5f8}
i{display:block;height:.9em;margin-top:.3em;background:#c4552d}.wide{overflow-x:auto;white-space:nowrap}"""


def html_page(title: str, sections: Mapping[str, str]) -> str:
    """The titles are text, and the sections are HTML."""
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title><style>{STYLE}</style>'
    body = "".join(f"<h2>{escape(name)}</h2>{html}\n" for name, html in sections.items())
    return f"{head}\n<h1>{escape(title)}</h1>\n{body}"


def html_table(table: Table, shares: Sequence[float] = ()) -> str:
    """Each share becomes a bar at its row's end."""
    rows = ["".join(f"<td>{escape(str(cell))}" for cell in row) for row in table]
    for index, share in enumerate(shares):
        rows[index] += f'<td><i style="width:{20 * share:.1f}em"></i>'
    return f"<table><tr>{'<tr>'.join(rows)}</table>" if rows else "<p>None.</p>"
