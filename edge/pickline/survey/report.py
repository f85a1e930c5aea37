"""A survey as one HTML page."""

import base64
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from pickline.pages import html_paragraph, html_parts, html_table
from pickline.survey.ground import Points, middle
from pickline.survey.output import count_rows, photo_lines
from pickline.survey.sightings import CROP_PX
from pickline.survey.sites import CountedMachine, Site, SurveyResult

MAP_PX = 480
"""The map's side. At this size its text can still be read when a phone shrinks it."""
MARGIN_PX = 40
LEAST_SPAN_M = 20


def report_parts(
    result: SurveyResult, classes: Sequence[str], summary: dict[str, Any], about: Sequence[str]
) -> Iterator[str]:
    """`about` are sentences on how the survey was made."""
    numbers = {machine: number for number, machine in enumerate(result.machines, 1)}
    headings, *counts = count_rows(summary)
    legend = " ".join(f'<b style="color:{_colour(kind)}">■ {escape(name)}</b>' for kind, name in enumerate(classes))
    maps = [f'<p class="legend">{legend}</p>', *(_map(site, numbers) for site in result.sites)]
    not_placed = [(Path(each["photo"]).name, each["machines"], each["reason"]) for each in summary["not_placed"]]
    doubts = [(Path(each["photo"]).name, each["reason"]) for each in summary["doubts"]]
    sections: dict[str, Iterable[str]] = {
        "Counts": [
            html_table(counts, headings=list(map(str, headings)), numbers=True),
            *map(html_paragraph, photo_lines(summary)),
        ],
        "Map": maps if result.sites else [html_paragraph("No photo could be placed.")],
        "Photos not placed": [html_table([*not_placed], headings=("photo", "sightings", "reason"))],
        "Photos not read": [html_table([(message,) for message in summary["damaged"]])],
        "Photos to check": [html_table([*doubts], headings=("photo", "reason"))],
    }
    for title, placed in (("Machines", True), ("Sightings not placed", False)):
        chosen = [machine for machine in numbers if bool(machine.position) == placed]
        if chosen:
            sections[title] = (_card(machine, numbers[machine], classes) for machine in chosen)
    return html_parts("Survey", sections, [_inputs(result), *about])


def _inputs(result: SurveyResult) -> str:
    folders = Counter(photo.path.absolute().parent for photo in result.photos)
    return "Made from the photos in " + ", ".join(f"{folder} ({count})" for folder, count in folders.items()) + "."


def _colour(kind: int) -> str:
    return f"hsl({(15 + 137.5 * kind) % 360:.0f},70%,38%)"


def _map(site: Site, numbers: Mapping[CountedMachine, int]) -> str:
    cameras = np.array([each.placement.shift for each in site.photos])
    shapes = {machine: machine.footprint for machine in site.machines if machine.footprint is not None}
    every = np.concatenate([cameras, *shapes.values()])
    low = complex(every.real.min(), every.imag.min())
    high = complex(every.real.max(), every.imag.max())
    px_per_m = (MAP_PX - 2 * MARGIN_PX) / max((high - low).real, (high - low).imag, LEAST_SPAN_M)

    def drawn(points: Points) -> Points:
        return np.asarray((points - (low + high) / 2).conj() * px_per_m + complex(MAP_PX, MAP_PX) / 2)

    parts = [_dot(at, each.photo.path.name) for each, at in zip(site.photos, drawn(cameras), strict=True)]
    parts += [_outline(drawn(shape), numbers[machine], machine.kind) for machine, shape in shapes.items()]
    bar_m = 10 ** math.floor(math.log10(MAP_PX / 2 / px_per_m))
    parts.append(f'<path d="M20,{MAP_PX - 14}h{bar_m * px_per_m:.1f}" stroke="#1c2430" stroke-width="2"/>')
    parts.append(f'<text x="20" y="{MAP_PX - 20}">{bar_m} m</text><text x="20" y="24">↑ north</text>')
    caption = "Near {:.5f}, {:.5f}. Grey dots are where the photos were taken.".format(*site.origin)
    return f'<svg viewBox="0 0 {MAP_PX} {MAP_PX}" width="760">{"".join(parts)}</svg>{html_paragraph(caption)}'


def _dot(at: complex, title: str) -> str:
    return f'<circle cx="{at.real:.1f}" cy="{at.imag:.1f}" r="3" fill="#93a0b2"><title>{escape(title)}</title></circle>'


def _outline(shape: Points, number: int, kind: int) -> str:
    points = " ".join(f"{each.real:.1f},{each.imag:.1f}" for each in shape)
    centre = middle(shape)
    colour = _colour(kind)
    return (
        f'<a href="#machine-{number}"><polygon points="{points}" fill="{colour}" fill-opacity=".3" stroke="{colour}"/>'
        f'<text x="{centre.real:.1f}" y="{centre.imag + 4:.1f}" text-anchor="middle">{number}</text></a>'
    )


def _card(machine: CountedMachine, number: int, classes: Sequence[str]) -> str:
    best, *others = machine.sightings
    name = escape(classes[machine.kind])
    crop = base64.b64encode(Path(best.crop).read_bytes()).decode()
    where = "{:.6f}, {:.6f}".format(*machine.position) if machine.position else "not placed"
    photos = escape(best.photo.name) + (f" and {len(others)} more" if others else "")
    return (
        f'<figure id="machine-{number}" style="width:{CROP_PX}px;margin-right:6px;overflow-wrap:anywhere">'
        f'<img src="data:image/jpeg;base64,{crop}" alt="{name}"><figcaption><b>{number}. {name}</b> '
        f"{machine.score:.2f}<br><small>{where}<br>{photos}</small></figcaption></figure>"
    )
