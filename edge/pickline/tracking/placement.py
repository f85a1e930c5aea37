"""Where a piece lies on the belt, by the odometer and free of parallax."""

import statistics
from dataclasses import dataclass

from pickline.arrays import Box
from pickline.geometry import area
from pickline.tracking.track import Track
from pickline.vision.sighting import Sighting
from pickline.vision.stereo import LEAST_BASELINE, TALLEST, baseline_mm

ROLLED = 0.019
"""Of the window's length. Sightings further apart than this on the belt mean that the piece has moved."""
SIDE_FACE = 0.04
"""Of a piece's way between two looks: what its box gains or loses, if its height is this share of the camera's."""
CAMERA_HEIGHT = 2
"""In lengths of the window, about."""
PARALLAX_FIT = 1 / 160
"""Of the window's length."""
USUAL_SIZE = 1.5
"""A box whose area is further than this factor from the piece's usual one shows a part of it, or a neighbour too."""


@dataclass(frozen=True, slots=True)
class Viewpoint:
    """The point of the window under the camera, and the camera's height if that is known."""

    x_mm: float
    y_mm: float
    height_mm: float | None


@dataclass(frozen=True, slots=True)
class Parallax:
    """How many times further from the point under the camera a piece's edges seem than they are."""

    far: float = 1
    """For the edges that face away from the camera, which are those of the top."""
    near: float = 1
    """For those that face it. Of an upright side, that is its foot on the belt."""

    def true_span(self, low_mm: float, high_mm: float, below_mm: float) -> tuple[float, float]:
        """Two opposite edges of a box, along one axis, with the parallax taken out."""
        low_scale = self.far if low_mm < below_mm else self.near
        high_scale = self.far if high_mm > below_mm else self.near
        return below_mm + (low_mm - below_mm) / low_scale, below_mm + (high_mm - below_mm) / high_scale


@dataclass(frozen=True, slots=True)
class Placement:
    """A piece's box on the belt."""

    box: Box
    """Its x are those of the window less the odometer's travel, in the run of the latest sighting."""
    parallax: Parallax = Parallax()
    rolled_unseen: bool = False
    """Whether it has rolled since a look showed it whole."""


def usual_sightings(track: Track) -> list[Sighting]:
    """Those that show the piece whole and in its usual size."""
    whole = [seen for seen in track.sightings if seen.whole]
    usual = statistics.median_high(area(seen.box) for seen in whole) if whole else 0
    return [seen for seen in whole if usual / USUAL_SIZE <= area(seen.box) <= usual * USUAL_SIZE]


def lies_alike(seen: Sighting, other: Sighting) -> bool:
    """By its length and its place across the belt. Parallax shifts it along the belt, and shows a side face."""
    window_mm = seen.look.size_mm[0]
    most_mm = ROLLED * window_mm / 2
    # A piece at rest is no taller than it is wide.
    tallest_mm = min(min(each.front - each.tail, each.y1 - each.y0) for each in (seen, other))
    height_share = min(tallest_mm / (CAMERA_HEIGHT * window_mm), SIDE_FACE)
    side_face_mm = height_share * abs(seen.centre_mm - other.centre_mm)
    longer_mm = seen.front - seen.tail - (other.front - other.tail)
    across_mm = max(abs(seen.y0 - other.y0), abs(seen.y1 - other.y1))
    return across_mm < most_mm and abs(longer_mm) < most_mm + side_face_mm


def locate(track: Track, camera: Viewpoint, height_mm: float | None = None) -> Placement:
    """With no measured height, the parallax is taken from how much faster than the belt the piece's box seemed."""
    latest = track.sightings[-1]
    whole = [seen for seen in usual_sightings(track) if seen.look.run_id == latest.look.run_id]
    if not whole:
        return Placement(track.box_at(track.seen_at_mm - latest.travel_mm))
    if camera.height_mm and height_mm is not None:
        parallax = Parallax(far=camera.height_mm / (camera.height_mm - height_mm))
    else:
        parallax = _parallax_of_boxes(whole, camera) or _parallax_of_boxes(whole[:-1], camera) or Parallax()
    rolled_mm = ROLLED * latest.look.size_mm[0]
    boxes = [on_belt(seen, camera, parallax) for seen in whole]
    steady = [box for box in boxes if max(abs(a - b) for a, b in zip(box, boxes[-1], strict=True)) < rolled_mm]
    tail, y0, front, y1 = (statistics.fmean(sides) for sides in zip(*steady, strict=True))
    if latest.front_cut:
        # Its tail still shows whether it has rolled since.
        part = on_belt(latest, camera, parallax)
        along = part[0] - tail
        across = min(part[1] - y0, 0) + max(part[3] - y1, 0)
        if max(abs(along), abs(across)) > rolled_mm:
            return Placement((tail + along, y0 + across, front + along, y1 + across), parallax, rolled_unseen=True)
    return Placement((tail, y0, front, y1), parallax)


def on_belt(seen: Sighting, camera: Viewpoint, parallax: Parallax) -> Box:
    """Parallax pushes a tall piece's top out over the window's side. Such a piece is taken to reach that side."""
    tail, front = parallax.true_span(seen.tail, seen.front, camera.x_mm)
    y0, y1 = parallax.true_span(seen.y0, seen.y1, camera.y_mm)
    if seen.y0_cut:
        y0 = min(y0, seen.y0)
    if seen.y1_cut:
        y1 = max(y1, seen.y1)
    return tail - seen.travel_mm, y0, front - seen.travel_mm, y1


def has_moved_since(seen: Sighting, track: Track, camera: Viewpoint, parallax: Parallax) -> bool:
    """Whether the latest whole sighting shows the piece elsewhere on the belt, or in another size."""
    latest = usual_sightings(track)[-1:] or [seen]
    pairs = zip(on_belt(seen, camera, parallax), on_belt(latest[0], camera, parallax), strict=True)
    # The edges of a rounded piece show less parallax than those of an upright one.
    rounded_mm = (parallax.far - 1) * abs(latest[0].travel_mm - seen.travel_mm) / 2
    return max(abs(then - now) for then, now in pairs) > ROLLED * seen.look.size_mm[0] + rounded_mm


def rough_height_mm(track: Track, camera: Viewpoint) -> float | None:
    """That of an upright block whose box would have moved as this piece's did."""
    epoch = track.sightings[-1].look.travel_epoch
    whole = [seen for seen in track.sightings if seen.whole and seen.look.travel_epoch == epoch]
    if not camera.height_mm or not whole or not baseline_mm(whole[0], whole[-1]):
        return None

    def drift_mm(shrink: float) -> float:
        first, last = (on_belt(seen, camera, Parallax(far=1 / shrink)) for seen in (whole[0], whole[-1]))
        return last[0] + last[2] - first[0] - first[2]

    # The drift is linear in 1 - height / camera height, and is 0 at the true height.
    flat_mm = drift_mm(1)
    slope_mm = 2 * (flat_mm - drift_mm(0.5))
    return camera.height_mm * flat_mm / slope_mm if slope_mm > 0 else None


def _parallax_of_boxes(whole: list[Sighting], camera: Viewpoint) -> Parallax | None:
    if not camera.height_mm or not whole:
        return None
    first = whole[0]
    last = whole[-1]
    length_mm = last.look.size_mm[0]
    travel_mm = last.travel_mm - first.travel_mm
    if travel_mm < LEAST_BASELINE * length_mm:
        return None
    scale = (last.centre_mm - first.centre_mm) / travel_mm
    if scale < 0.98 or 1 - 1 / scale > TALLEST:
        return None
    boxes = [on_belt(seen, camera, Parallax(scale, scale)) for seen in whole]
    centres = zip(*(((tail + front) / 2, (y0 + y1) / 2) for tail, y0, front, y1 in boxes), strict=True)
    if any(max(axis) - min(axis) >= PARALLAX_FIT * length_mm for axis in centres):
        return None
    return Parallax(max(scale, 1), max(scale, 1))
