"""Reports as single HTML files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape

Table = list[tuple[object, ...]]
Points = Sequence[Sequence[float]]
COLOURS = "#c4552d", "#2d6fc4", "#1c2430", "#2a9d5c"
STYLE = """body{font:15px/1.5 system-ui,sans-serif;max-width:60em;margin:2em auto;padding:0 1em;color:#1c2430}
table{border-collapse:collapse}td{padding:.25em 1.5em .25em 0;border-bottom:1px solid #dde2e8;vertical-align:top}
h2{margin-top:1.6em;font-size:1.1em}figure{display:inline-block;margin:1em 1em 0 0}svg{background:#f3f5f8}
path{fill:none;stroke-linecap:round}text{font-size:12px}
i{display:block;height:.9em;margin-top:.3em;background:#c4552d}.wide{overflow-x:auto;white-space:nowrap}"""


def html_page(title: str, sections: Mapping[str, str]) -> str:
    """The titles are text, and the sections are HTML."""
    return "".join(html_parts(title, {name: [html] for name, html in sections.items()}))


def html_parts(title: str, sections: Mapping[str, Iterable[str]]) -> Iterator[str]:
    """A page bit by bit, for one that is too large to hold."""
    yield f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title><style>{STYLE}</style>'
    yield f"\n<h1>{escape(title)}</h1>\n"
    for name, parts in sections.items():
        yield f"<h2>{escape(name)}</h2>"
        yield from parts
        yield "\n"


def html_chart(
    caption: str,
    lines: Mapping[str, Points],
    dots: Mapping[str, Points] | None = None,
    titles: Sequence[str] = ("", ""),
) -> str:
    """Both axes start at 0, and `titles` are theirs."""
    series = [(name, points, True) for name, points in (dots or {}).items()]
    series += [(name, points, False) for name, points in lines.items()]
    right, top = (max((point[axis] for _, each, _ in series for point in each), default=0) or 1 for axis in (0, 1))
    parts = []
    for number, (name, points, dotted) in enumerate(series):
        colour = COLOURS[number % len(COLOURS)]
        places = [f"{50 + 400 * x / right:.1f},{230 - 200 * y / top:.1f}" for x, y in points]
        path = "".join(f"M{place}h0" for place in places) if dotted else "M" + " ".join(places)
        parts.append(f'<path d="{path}" stroke="{colour}" stroke-width="{4 if dotted else 2}"/>' * bool(places))
        parts.append(f'<text x="{450 - 110 * number}" y="16" fill="{colour}" text-anchor="end">{escape(name)}</text>')
    for step in range(5):
        parts.append(f'<text x="{50 + 100 * step}" y="246" text-anchor="middle">{right * step / 4:.3g}</text>')
        parts.append(f'<text x="44" y="{234 - 50 * step}" text-anchor="end">{top * step / 4:.3g}</text>')
    parts.append(f'<text x="250" y="264" text-anchor="middle">{escape(titles[0])}</text>')
    parts.append(f'<text x="4" y="16">{escape(titles[1])}</text><path d="M50,30v200h400" stroke="#93a0b2"/>')
    chart = f'<svg width="470" height="272">{"".join(parts)}</svg>'
    return f"<figure>{chart}<figcaption>{escape(caption)}</figcaption></figure>"


def html_table(table: Table, shares: Sequence[float] = ()) -> str:
    """Each share becomes a bar at its row's end."""
    rows = ["".join(f"<td>{escape(str(cell))}" for cell in row) for row in table]
    for index, share in enumerate(shares):
        rows[index] += f'<td><i style="width:{20 * share:.1f}em"></i>'
    return f"<table><tr>{'<tr>'.join(rows)}</table>" if rows else "<p>None.</p>"
