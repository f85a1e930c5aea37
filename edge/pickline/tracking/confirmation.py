"""Whether a track is a piece: it must be seen often enough, ride with the belt, and be no other track again."""

import math
from collections.abc import Iterable, Sequence

import cv2

from pickline.geometry import area, iou, shared_area
from pickline.tracking.splits import lies_within, seen_together
from pickline.tracking.track import Step, Track
from pickline.vision.detections import SURE, nested

LEAST_SEEN = 0.35
"""Of the looks that had it in view."""
LEAST_RIDE = 0.7
"""Of the travel between two looks by distance."""
LEAST_RIDE_OF_SEEN = 0.5
"""Of the travel during which it was in view, for a piece at the start or the end of a recording."""
NEAR_AN_END = 0.1
"""Of the window's length. The box of a large surface may stop this far short of the edge that cuts it."""
UNCHANGED_LEVELS = 6.0
"""The root mean square of the difference between two pictures of the same thing."""
BETTER_FIT = 1.25
"""A shift that leaves this many times less difference than another explains the picture better."""
ALIKE_IOU = 0.55
"""A box that overlaps a reported piece by more than this is that piece again."""
LEAST_AROUND = 0.25
"""Of a doubtful track's looks. If these show a larger box around it, it is a part of that piece."""
LEAST_SHARE_OF_FAINT = 0.3
"""Of a box that is too faint to be a piece by itself: what a part must fill for the two to be one piece."""
DOUBTFUL_IOU = 0.4
"""So is a doubtful box that overlaps a surer one by this, whatever it names: brick often has mortar on it."""


def travels_in_view(track: Track, travels_mm: Iterable[float], length_mm: float) -> list[float]:
    """Of the tracker's travels at its looks, those at which a good part of the track's box was in the window."""
    tail, _, front, _ = track.box
    part_mm = min((front - tail) / 2, length_mm / 4)
    return [each for each in travels_mm if part_mm - front <= each <= length_mm - part_mm - tail]


def presence(track: Track, looks: int) -> float:
    """How sure the best two thirds of the looks that had it in view are of a piece. One look alone is a ghost."""
    if track.looks < 2:
        return 0
    looks = max(looks, len(track.presences))
    count = max(looks * 2 // 3, min(looks, 2))
    if len(track.presences) < LEAST_SEEN * looks:
        return 0
    return sum(sorted(track.presences)[-count:]) / count


def touches_a_piece(track: Track, tracks: Iterable[Track], min_score: float, margin_mm: float) -> bool:
    """Whether another track, of at least this presence, lies against it."""
    tail, y0, front, y1 = track.box
    around = tail - margin_mm, y0 - margin_mm, front + margin_mm, y1 + margin_mm
    near = (other for other in tracks if other is not track and shared_area(around, other.box))
    return any(presence(other, 0) >= min_score for other in near)


def rides(track: Track, watched_mm: float, step_mm: float) -> bool:
    """Whether it went with the belt. It was in view for `watched_mm` of travel."""
    if track.longest_step is None or track.ridden_mm <= 0:
        return False
    if track.ridden_mm < min(LEAST_RIDE * step_mm, LEAST_RIDE_OF_SEEN * watched_mm or math.inf):
        return False
    return not (_reaches_in(track) or _is_background(track, step_mm) or _stands_still(track.longest_step))


def is_printed_on(track: Track, other: Track, other_is_sure: bool) -> bool:
    """Whether a doubtful track is a label, a screen or the like, which may be found more surely than what it is on.

    The other lies around it now, or in several of its looks. A faint one must do the latter, and fit closely.
    """
    material, score = track.vote()
    its_material, _ = other.vote()
    if material != its_material or score >= SURE or other.stationary:
        return False
    if other_is_sure and lies_within(track.box, other.box) and area(track.box) < area(other.box):
        return True
    own = {seen.look.time_s: seen.box for seen in track.sightings}
    pairs = [(own[seen.look.time_s], seen.box) for seen in other.sightings if seen.look.time_s in own]
    least_share = 0 if other_is_sure else LEAST_SHARE_OF_FAINT
    around = sum(lies_within(box, its) and least_share * area(its) <= area(box) < area(its) for box, its in pairs)
    return around >= max(LEAST_AROUND * len(own), 2)


def is_double(track: Track, other: Track) -> bool:
    """Whether a track shows the same piece as another that is sure to be one, or a part of that piece."""
    if not nested(track.box, other.box):
        return False
    overlap = iou(track.box, other.box)
    if other.counted and (overlap > ALIKE_IOU or not seen_together(track, other)):
        return True
    material, score = track.vote()
    its_material, its_score = other.vote()
    if is_printed_on(other, track, other_is_sure=True):
        return other.counted
    return score < min(its_score, SURE) and (material == its_material or overlap > DOUBTFUL_IOU)


def _reaches_in(track: Track) -> bool:
    """An arm comes in over an edge other than the upstream one, and stays on that edge."""
    first = track.sightings[0]
    if track.from_the_start or first.tail <= first.look.step_mm:
        return False
    if track.front_unseen:
        return True
    # Only a reliable travel can tell an arm from a piece at the side that the first looks have missed.
    return all(seen.sides_touched for seen in track.sightings) and not all(
        seen.look.since_last.reliable for seen in track.sightings
    )


def _is_background(track: Track, step_mm: float) -> bool:
    """What fills the width is another surface if it is doubtful, or has not been seen to end.

    What has not been seen to end and lies in a corner must prove to be a piece.
    """
    spanning = sum(seen.sides_touched == 2 for seen in track.sightings)
    if spanning > len(track.sightings) / 3 and (presence(track, 0) < SURE or _stays_at_an_end(track)):
        return True
    if not (track.tail_unseen or track.front_unseen):
        return False
    sides = max(seen.sides_touched for seen in track.sightings)
    proven = presence(track, 0) >= SURE and track.ridden_mm >= LEAST_RIDE * step_mm
    return sides == 2 or (sides == 1 and not proven)


def _stays_at_an_end(track: Track) -> bool:
    """Whether all its boxes reach about to the same end of the window."""
    length_mm = track.sightings[0].look.size_mm[0]
    upstream = all(seen.tail < NEAR_AN_END * length_mm for seen in track.sightings)
    return upstream or all(seen.front > (1 - NEAR_AN_END) * length_mm for seen in track.sightings)


def _stands_still(step: Step) -> bool:
    """Whether only the box has moved, and not what it shows, as when the detector finds stretches of a rail."""
    if step.earlier.look.image.shape != step.later.look.image.shape:
        return False
    unmoved = _difference(step, 0)
    if unmoved > UNCHANGED_LEVELS:
        return False
    # Evenly spaced pieces look unmoved too, but unlike a rail they differ from themselves part of the way along.
    part_way = _difference(step, 0.38 * step.along_mm)
    return max(unmoved, part_way) <= BETTER_FIT * _difference(step, step.along_mm)


def _difference(step: Step, shift_mm: float) -> float:
    """Between the later picture around the box, and the earlier one this far upstream, in grey levels."""
    later = step.later.look.image
    earlier = step.earlier.look.image
    rows, columns = later.shape[:2]
    size_mm = step.later.look.size_mm
    x0, y0, x1, y1 = _in_pixels(step.later.box, columns / size_mm[0], rows / size_mm[1])
    shift = round(shift_mm * columns / size_mm[0])
    x0 = max(x0, shift, 0)
    x1 = min(x1, columns + shift, columns)
    part = later[y0:y1, x0:x1]
    if x1 <= x0 or not part.size:
        return math.inf
    return float(cv2.norm(part, earlier[y0:y1, x0 - shift : x1 - shift], cv2.NORM_L2)) / math.sqrt(part.size)


def _in_pixels(box: Sequence[float], along: float, across: float) -> tuple[int, int, int, int]:
    """With a margin, so that the ends of a piece are in it."""
    x0, y0, x1, y1 = box
    return int(x0 * along) - 2, int(y0 * across), int(x1 * along) + 3, int(y1 * across) + 1
