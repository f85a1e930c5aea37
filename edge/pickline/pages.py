"""Reports as single HTML files, which fit a phone and an A4 page."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape

Table = list[tuple[object, ...]]
Points = Sequence[Sequence[float]]

COLOURS = "#c4552d", "#2d6fc4", "#1c2430", "#2a9d5c"
STYLE = """
body { max-width: 60em; margin: 2em auto; padding: 0 1em; font: 15px/1.5 system-ui, sans-serif; color: #1c2430;
  overflow-wrap: break-word; font-variant-numeric: tabular-nums;
  -webkit-print-color-adjust: exact; print-color-adjust: exact; }
h1 { font-size: 1.5em; line-height: 1.25; }
h2 { margin: 1.6em 0 .4em; font-size: 1.1em; break-after: avoid; }
img, svg { max-width: 100%; height: auto; }
.table { overflow-x: auto; }
table { border-collapse: collapse; }
tr, figure { break-inside: avoid; }
td, th { padding: .25em 1.2em .25em 0; border-bottom: 1px solid #dde2e8; text-align: left; vertical-align: top; }
th { vertical-align: bottom; font-size: .9em; }
.numbers :is(td, th):not(:first-child) { text-align: right; }
.numbers td { white-space: nowrap; }
td:has(> i) { width: 20em; min-width: 4em; padding-right: 0; }
td > i { display: block; height: .9em; margin-top: .3em; background: #c4552d; }
figure { display: inline-block; max-width: 100%; margin: 1em 1em 0 0; vertical-align: top; }
.pictures figure { width: 96px; margin: 0 6px 6px 0; font-size: 11px; line-height: 1.25; }
.legend b { margin-right: 1em; }
svg { background: #f3f5f8; }
path { fill: none; stroke-linecap: round; }
text { font-size: 13px; }
@page { size: A4; margin: 15mm; }
@media print { body { margin: 0; padding: 0; font-size: 10pt; } .table { overflow: visible; } }
"""
HEAD = '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'

WIDTH, HEIGHT = 470, 276
LEFT, RIGHT, TOP, BOTTOM = 64, 440, 30, 230
"""The edges of a chart's plot."""


def html_page(title: str, sections: Mapping[str, str], about: Sequence[str] = ()) -> str:
    """The titles are text, and the sections are HTML. Each text of `about` is a paragraph under the title."""
    return "".join(html_parts(title, {name: [html] for name, html in sections.items()}, about))


def html_parts(title: str, sections: Mapping[str, Iterable[str]], about: Sequence[str] = ()) -> Iterator[str]:
    """A page bit by bit, for one that is too large to hold."""
    yield f"{HEAD}<title>{escape(title)}</title><style>{STYLE}</style>\n<h1>{escape(title)}</h1>\n"
    yield from map(html_paragraph, about)
    for name, parts in sections.items():
        yield f"<h2>{escape(name)}</h2>"
        yield from parts
        yield "\n"


def html_paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def html_table(table: Table, shares: Sequence[float] = (), headings: Sequence[str] = (), numbers: bool = False) -> str:
    """Each share becomes a bar at its row's end. With `numbers`, all columns but the first are aligned right."""
    if not table:
        return html_paragraph("None.")
    rows = ["".join(f"<td>{escape(str(cell))}" for cell in row) for row in table]
    for index, share in enumerate(shares):
        rows[index] += f'<td><i style="width:{share:.1%}"></i>'
    head = "".join(f"<th>{escape(heading)}" for heading in headings)
    thead = f"<thead><tr>{head}<tbody>" if head else ""
    return f'<div class="table{" numbers" if numbers else ""}"><table>{thead}<tr>{"<tr>".join(rows)}</table></div>'


@dataclass(frozen=True, slots=True)
class Axis:
    """A chart's axis from 0, with ticks at round numbers."""

    step: float
    steps: int

    @classmethod
    def reaching(cls, largest: float) -> "Axis":
        largest = largest if largest > 0 else 1
        power = 10.0 ** math.floor(math.log10(largest / 5))
        step = next(each * power for each in (1, 2, 5, 10) if 5 * each * power >= largest * (1 - 1e-9))
        return cls(step, math.ceil(largest / step - 1e-9))

    def place(self, value: float, start: float, end: float) -> float:
        return start + (end - start) * value / (self.step * self.steps)

    def ticks(self) -> list[tuple[float, str]]:
        """Each tick's value and label."""
        divisor, suffix = (1e6, " M") if self.step >= 1e5 else (1, "")
        decimals = max(0, -math.floor(math.log10(self.step / divisor) + 1e-9))
        values = [number * self.step for number in range(self.steps + 1)]
        return [(value, f"{value / divisor:,.{decimals}f}{suffix}" if value else "0") for value in values]


def html_chart(
    caption: str,
    lines: Mapping[str, Points],
    dots: Mapping[str, Points] | None = None,
    titles: Sequence[str] = ("", ""),
) -> str:
    """Both axes start at 0, and `titles` are theirs."""
    series = [(name, _finite(points), True) for name, points in (dots or {}).items()]
    series += [(name, _finite(points), False) for name, points in lines.items()]
    every_point = [point for _, points, _ in series for point in points]
    x_axis = Axis.reaching(max((x for x, _ in every_point), default=0))
    y_axis = Axis.reaching(max((y for _, y in every_point), default=0))
    parts = _axes(x_axis, y_axis, titles)
    legend = ""
    for number, (name, points, dotted) in enumerate(series):
        colour = COLOURS[number % len(COLOURS)]
        places = [f"{x_axis.place(x, LEFT, RIGHT):.1f},{y_axis.place(y, BOTTOM, TOP):.1f}" for x, y in points]
        path = "".join(f"M{place}h0" for place in places) if dotted else "M" + " ".join(places)
        if places:
            parts.append(f'<path d="{path}" stroke="{colour}" stroke-width="{4 if dotted else 2}"/>')
        if name:
            legend += f'<b style="color:{colour}">{escape(name)}</b> '
    chart = f'<svg width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}">{"".join(parts)}</svg>'
    return f'<figure>{chart}<figcaption>{escape(caption)}<div class="legend">{legend}</div></figcaption></figure>'


def _finite(points: Points) -> Points:
    return [point for point in points if all(map(math.isfinite, point))]


def _axes(x_axis: Axis, y_axis: Axis, titles: Sequence[str]) -> list[str]:
    parts = []
    for value, label in x_axis.ticks():
        x = x_axis.place(value, LEFT, RIGHT)
        parts.append(f'<text x="{x:.1f}" y="{BOTTOM + 18}" text-anchor="middle">{label}</text>')
    for value, label in y_axis.ticks():
        y = y_axis.place(value, BOTTOM, TOP)
        parts.append(f'<path d="M{LEFT},{y:.1f}H{RIGHT}" stroke="#dde2e8"/>')
        parts.append(f'<text x="{LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{label}</text>')
    parts.append(f'<text x="{(LEFT + RIGHT) / 2}" y="{HEIGHT - 8}" text-anchor="middle">{escape(titles[0])}</text>')
    parts.append(f'<text x="6" y="16">{escape(titles[1])}</text>')
    parts.append(f'<path d="M{LEFT},{TOP}V{BOTTOM}H{RIGHT}" stroke="#93a0b2"/>')
    return parts
