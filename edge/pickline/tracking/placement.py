"""Where a piece lies on the belt, by the odometer and free of parallax."""

import statistics
from dataclasses import dataclass

from pickline.arrays import Box
from pickline.geometry import area
from pickline.tracking.track import Track
from pickline.vision.sighting import Sighting

ROLLED = 0.019
"""Of the window's length. Sightings further apart than this on the belt mean that the piece has moved."""
LEAST_BASELINE, PARALLAX_FIT = 1 / 8, 1 / 160
"""Of the window's length."""
TALLEST = 0.3
"""Of the camera's height."""
USUAL_SIZE = 1.5
"""A box whose area is further than this factor from the piece's usual one shows a part of it, or a neighbour too."""


@dataclass(frozen=True, slots=True)
class Viewpoint:
    """The point of the window under the camera, and the camera's height if that is known."""

    x_mm: float
    y_mm: float
    height_mm: float | None


@dataclass(frozen=True, slots=True)
class Placement:
    box: Box
    """Its x are those of the window less the odometer's travel, in the run of the latest sighting."""
    parallax_scale: float | None = None
    """How many times its true size the piece seemed."""
    rolled_unseen: bool = False
    """Whether it has rolled since a look showed it whole."""


def usual_sightings(track: Track) -> list[Sighting]:
    """Those that show the piece whole and in its usual size."""
    whole = [seen for seen in track.sightings if seen.whole]
    usual = statistics.median_high(area(seen.box) for seen in whole) if whole else 0
    return [seen for seen in whole if usual / USUAL_SIZE <= area(seen.box) <= usual * USUAL_SIZE]


def lies_alike(seen: Sighting, other: Sighting) -> bool:
    """By its sizes and its place across the belt. Parallax shifts it along the belt, and turns nothing."""
    changes = seen.front - seen.tail - (other.front - other.tail), seen.y0 - other.y0, seen.y1 - other.y1
    return max(map(abs, changes)) < ROLLED * seen.look.size_mm[0] / 2


def locate(track: Track, camera: Viewpoint) -> Placement:
    latest = track.sightings[-1]
    whole = [seen for seen in usual_sightings(track) if seen.look.run_id == latest.look.run_id]
    if not whole:
        return Placement(track.box_at(track.seen_at_mm - latest.travel_mm))
    rolled_mm = ROLLED * latest.look.size_mm[0]
    scale = _parallax_scale(whole, camera) or _parallax_scale(whole[:-1], camera)
    boxes = [_on_belt(seen, camera, scale or 1) for seen in whole]
    steady = [box for box in boxes if max(abs(a - b) for a, b in zip(box, boxes[-1], strict=True)) < rolled_mm]
    tail, y0, front, y1 = (sum(sides) / len(steady) for sides in zip(*steady, strict=True))
    if latest.front_cut:
        # Its tail still shows whether it has rolled since.
        part = _on_belt(latest, camera, scale or 1)
        along, across = part[0] - tail, min(part[1] - y0, 0) + max(part[3] - y1, 0)
        if max(abs(along), abs(across)) > rolled_mm:
            return Placement((tail + along, y0 + across, front + along, y1 + across), scale, rolled_unseen=True)
    return Placement((tail, y0, front, y1), scale)


def _on_belt(seen: Sighting, camera: Viewpoint, scale: float) -> Box:
    x, y = camera.x_mm, camera.y_mm
    along = x - seen.travel_mm
    return (
        along + (seen.tail - x) / scale,
        y + (seen.y0 - y) / scale,
        along + (seen.front - x) / scale,
        y + (seen.y1 - y) / scale,
    )


def _parallax_scale(whole: list[Sighting], camera: Viewpoint) -> float | None:
    """A piece of height h under a camera at H seems H / (H - h) times as large and as fast as the belt."""
    if not camera.height_mm or not whole:
        return None
    first, last = whole[0], whole[-1]
    length_mm, baseline_mm = last.look.size_mm[0], last.travel_mm - first.travel_mm
    if baseline_mm < LEAST_BASELINE * length_mm:
        return None
    scale = (last.centre_mm - first.centre_mm) / baseline_mm
    if scale < 0.98 or 1 - 1 / scale > TALLEST:
        return None
    boxes = [_on_belt(seen, camera, scale) for seen in whole]
    centres = zip(*(((tail + front) / 2, (y0 + y1) / 2) for tail, y0, front, y1 in boxes), strict=True)
    return max(scale, 1) if all(max(axis) - min(axis) < PARALLAX_FIT * length_mm for axis in centres) else None
