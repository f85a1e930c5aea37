"""A survey as one HTML page."""

import base64
import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from pickline.pages import html_parts, html_table
from pickline.survey.census import Census, Machine, Site
from pickline.survey.ground import Points, middle
from pickline.survey.output import count_rows
from pickline.survey.shots import CROP_PX

MAP_PX, MARGIN_PX = (880, 600), 50
TWICE = "<p>A machine that is not placed counts once for each photo that shows it.</p>"


def report_parts(census: Census, classes: Sequence[str], summary: dict[str, Any]) -> Iterator[str]:
    numbers = {machine: number for number, machine in enumerate(census.machines, 1)}
    totals = "<p>Photos: {photos}. Sightings: {sightings}. Machines: {machines}.</p>".format(**summary)
    unplaced = any(machine.position is None for machine in numbers)
    legend = " ".join(f'<b style="color:{_colour(kind)}">■ {escape(name)}</b>' for kind, name in enumerate(classes))
    maps = [f"<p>{legend}</p>", *(_map(site, numbers) for site in census.sites)]
    not_placed = [(each["photo"], f"{each['machines']} counted", each["reason"]) for each in summary["not_placed"]]
    sections = {
        "Counts": [totals, html_table(count_rows(summary)), TWICE * unplaced],
        "Map": maps if census.sites else ["<p>No photo could be placed.</p>"],
        "Photos not placed": [html_table([*not_placed])],
        "Photos not read": [html_table([(message,) for message in summary["damaged"]])],
        "Photos to check": [html_table([(each["photo"], each["reason"]) for each in summary["doubts"]])],
        "Machines": (_card(machine, number, classes) for machine, number in numbers.items()),
    }
    return html_parts("Survey", sections)


def _colour(kind: int) -> str:
    return f"hsl({(15 + 137.5 * kind) % 360:.0f},70%,38%)"


def _map(site: Site, numbers: Mapping[Machine, int]) -> str:
    cameras = np.array([placement.shift for placement in site.placements])
    shapes = {machine: machine.footprint for machine in site.machines if machine.footprint is not None}
    every = np.concatenate([cameras, *shapes.values()])
    low, high = complex(every.real.min(), every.imag.min()), complex(every.real.max(), every.imag.max())
    width, height = MAP_PX
    spans = max((high - low).real, 20), max((high - low).imag, 20)
    px_per_m = min((side - 2 * MARGIN_PX) / span for side, span in zip(MAP_PX, spans, strict=True))

    def drawn(points: Points) -> Points:
        return np.asarray((points - (low + high) / 2).conj() * px_per_m + complex(width, height) / 2)

    parts = [
        f'<circle cx="{at.real:.1f}" cy="{at.imag:.1f}" r="3" fill="#93a0b2"><title>{escape(shot.photo.name)}</title>'
        "</circle>"
        for shot, at in zip(site.shots, drawn(cameras), strict=True)
    ]
    parts += [_mark(drawn(shape), numbers[machine], machine.kind) for machine, shape in shapes.items()]
    bar_m = 10 ** math.floor(math.log10(width / 3 / px_per_m))
    parts.append(f'<path d="M20,{height - 14}h{bar_m * px_per_m:.1f}" stroke="#1c2430" stroke-width="2"/>')
    parts.append(f'<text x="20" y="{height - 20}">{bar_m} m</text><text x="20" y="24">↑ north</text>')
    caption = "Near {:.5f}, {:.5f}. Grey dots are where the photos were taken.".format(*site.origin)
    return f'<svg viewBox="0 0 {width} {height}">{"".join(parts)}</svg><p>{caption}</p>'


def _mark(shape: Points, number: int, kind: int) -> str:
    points, at, colour = " ".join(f"{each.real:.1f},{each.imag:.1f}" for each in shape), middle(shape), _colour(kind)
    return (
        f'<a href="#machine-{number}"><polygon points="{points}" fill="{colour}" fill-opacity=".3" stroke="{colour}"/>'
        f'<text x="{at.real:.1f}" y="{at.imag + 4:.1f}" text-anchor="middle">{number}</text></a>'
    )


def _card(machine: Machine, number: int, classes: Sequence[str]) -> str:
    best, name = machine.sightings[0], escape(classes[machine.kind])
    crop = base64.b64encode(Path(best.crop).read_bytes()).decode()
    where = "{:.6f}, {:.6f}".format(*machine.position) if machine.position else "not placed"
    photos = escape(best.photo.name) + f" and {len(machine.sightings) - 1} more" * (len(machine.sightings) > 1)
    return (
        f'<figure id="machine-{number}" style="width:{CROP_PX}px;vertical-align:top;overflow-wrap:anywhere">'
        f'<img src="data:image/jpeg;base64,{crop}" alt="{name}"><figcaption><b>{number}. {name}</b> '
        f"{machine.score:.2f}<br><small>{where}<br>{photos}</small></figcaption></figure>"
    )
