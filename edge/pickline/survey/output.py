"""A survey's results, for other programs and for the terminal."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pickline.pages import Table
from pickline.survey.ground import extent
from pickline.survey.sites import CountedMachine, SurveyResult

FORMAT = 1
NOT_COUNTED = "Sightings that are not placed are no count of machines, as several photos may show the same one."


def summary_of(result: SurveyResult, classes: Sequence[str], damaged: Sequence[str]) -> dict[str, Any]:
    machines = result.machines
    placed = Counter(each.kind for each in machines if each.position)
    unplaced = Counter(each.kind for each in machines if not each.position)
    doubts = [doubt for site in result.sites for doubt in site.doubts()]
    return {
        "format": FORMAT,
        "photos": len(result.photos),
        "sightings": sum(len(photo.sightings) for photo in result.photos),
        "machines": len(machines),
        "counts": {name: placed[kind] + unplaced[kind] for kind, name in enumerate(classes)},
        "placed": {name: placed[kind] for kind, name in enumerate(classes)},
        "sightings_not_placed": {name: unplaced[kind] for kind, name in enumerate(classes)},
        "not_placed": [
            {"photo": str(photo.path), "machines": len(photo.sightings), "reason": photo.why_not_placed}
            for photo in result.photos
            if photo.why_not_placed
        ],
        "doubts": [{"photo": str(photo.path), "reason": reason} for photo, reason in doubts],
        "damaged": list(damaged),
    }


def count_rows(summary: dict[str, Any]) -> Table:
    """The first row holds the headings. Only what is placed is called a machine."""
    columns = {}
    if len(summary["not_placed"]) < summary["photos"]:
        columns["machines"] = summary["placed"]
    if summary["not_placed"] or any(summary["sightings_not_placed"].values()):
        columns["sightings not placed"] = summary["sightings_not_placed"]
    rows: Table = [("class", *columns)]
    rows += [(name, *(counts[name] for counts in columns.values())) for name in summary["placed"]]
    rows.append(("all", *(sum(counts.values()) for counts in columns.values())))
    return rows


def photo_lines(summary: dict[str, Any]) -> list[str]:
    """How many photos were placed, and the commonest reasons why others were not."""
    placed = summary["photos"] - len(summary["not_placed"])
    to_check = len({each["photo"] for each in summary["doubts"]})
    lines = [
        f"Photos: {placed} placed, {len(summary['not_placed'])} not placed, "
        f"{len(summary['damaged'])} not read, {to_check} to check."
    ]
    reasons = Counter(each["reason"] for each in summary["not_placed"])
    lines += [f"Not placed ({count}): {reason}." for reason, count in reasons.most_common(3)]
    if any(summary["sightings_not_placed"].values()):
        lines.append(NOT_COUNTED)
    return lines


def geojson_parts(result: SurveyResult, classes: Sequence[str]) -> Iterator[str]:
    """RFC 7946, a machine to a line."""
    yield f'{{"type": "FeatureCollection", "pickline_format": {FORMAT}, "features": ['
    for number, machine in enumerate(result.machines, 1):
        yield ",\n" if number > 1 else "\n"
        yield json.dumps(_feature(number, machine, classes))
    yield "\n]}\n"


def _feature(number: int, machine: CountedMachine, classes: Sequence[str]) -> dict[str, Any]:
    point = None
    if machine.position:
        latitude, longitude = machine.position
        point = {"type": "Point", "coordinates": [round(longitude, 8), round(latitude, 8)]}
    sides = (None, None) if machine.footprint is None else [round(side, 1) for side in extent(machine.footprint)]
    views = [
        {"photo": str(each.photo), "class": classes[each.kind], "score": round(each.score, 3), "box": each.box}
        for each in machine.sightings
    ]
    properties = {
        "class": classes[machine.kind],
        "score": round(machine.score, 3),
        "placed": point is not None,
        "length_m": sides[0],
        "width_m": sides[1],
        "views": views,
    }
    return {"type": "Feature", "id": number, "geometry": point, "properties": properties}
