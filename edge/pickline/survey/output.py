"""A survey's results for other programs."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pickline.survey.census import Census, Machine
from pickline.survey.ground import extent

FORMAT = 1


def summary_of(census: Census, classes: Sequence[str], damaged: Sequence[str]) -> dict[str, Any]:
    machines = census.machines
    every, placed = Counter(each.kind for each in machines), Counter(each.kind for each in machines if each.position)
    return {
        "format": FORMAT,
        "photos": len(census.shots),
        "sightings": sum(len(shot.sightings) for shot in census.shots),
        "machines": len(machines),
        "counts": {name: every[kind] for kind, name in enumerate(classes)},
        "placed": {name: placed[kind] for kind, name in enumerate(classes)},
        "not_placed": [
            {"photo": str(shot.photo), "machines": len(shot.sightings), "reason": shot.why_not_placed}
            for shot in census.shots
            if shot.why_not_placed
        ],
        "doubts": [{"photo": str(shot.photo), "reason": reason} for shot, reason in census.doubts()],
        "damaged": list(damaged),
    }


def count_rows(summary: dict[str, Any]) -> list[tuple[object, ...]]:
    counts = [(name, count, summary["placed"][name]) for name, count in summary["counts"].items()]
    counts.append(("all", summary["machines"], sum(summary["placed"].values())))
    return [("class", "machines", "placed", "not placed"), *((*row, row[1] - row[2]) for row in counts)]


def geojson_parts(census: Census, classes: Sequence[str]) -> Iterator[str]:
    """RFC 7946, a machine to a line."""
    yield f'{{"type": "FeatureCollection", "pickline_format": {FORMAT}, "features": ['
    for number, machine in enumerate(census.machines, 1):
        yield "," * (number > 1) + "\n" + json.dumps(_feature(number, machine, classes))
    yield "\n]}\n"


def _feature(number: int, machine: Machine, classes: Sequence[str]) -> dict[str, Any]:
    point = machine.position and {"type": "Point", "coordinates": [round(each, 8) for each in machine.position[::-1]]}
    sides = (None, None) if machine.footprint is None else [round(side, 1) for side in extent(machine.footprint)]
    views = [
        {"photo": str(each.photo), "class": classes[each.kind], "score": round(each.score, 3), "box": each.box}
        for each in machine.sightings
    ]
    properties = {"class": classes[machine.kind], "score": round(machine.score, 3), "placed": bool(point)}
    properties |= {"length_m": sides[0], "width_m": sides[1], "views": views}
    return {"type": "Feature", "id": number, "geometry": point, "properties": properties}
