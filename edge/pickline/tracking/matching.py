"""Which box of a look shows which track, given how far the belt has moved."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pickline.geometry import area, best_of, iou
from pickline.tracking.track import Track
from pickline.vision.sighting import Sighting

MARGIN = 1 / 80
"""Of the window's length. Boxes are widened by this, so that a small piece overlaps itself after a small error."""
TIGHT, LOOSE = 0.12, 0.5
"""The slack of a match, as a share of the travel since the track was seen."""
MOST_SLACK = 0.1
"""Of the window's length."""
LEAST_LIKENESS = 0.3
STAYED_IOU = 0.6
LONGEST_ROLL = 0.16
"""Of the window's length."""


@dataclass(frozen=True, slots=True)
class TrackMatch:
    """A sighting, and the track that it continues."""

    track: Track
    sighting: Sighting
    likeness: float
    stayed: bool
    """Whether the box is where it was in the picture, and not where the belt would have taken it."""


def match(tracks: Sequence[Track], sightings: Sequence[Sighting], travel_mm: float, slack: float) -> list[TrackMatch]:
    """Each track and each sighting at most once, the most alike first. `travel_mm` is the tracker's."""
    candidates = {
        (row, found.sighting.index): found
        for row, track in enumerate(tracks)
        for found in _candidates(track, sightings, travel_mm, slack)
    }
    pairs = best_of((found.likeness, row, index) for (row, index), found in candidates.items())
    return [candidates[row, index] for index, row in pairs.items()]


def rolled(missing: Sequence[Track], new: Sequence[Sighting], travel_mm: float) -> list[TrackMatch]:
    """Likewise, for pieces that are missing from their place and boxes on belt that was empty."""
    likenesses: Mapping[tuple[int, int], float] = {
        (row, column): _roll_likeness(track, sighting, travel_mm)
        for row, track in enumerate(missing)
        for column, sighting in enumerate(new)
    }
    pairs = best_of((likeness, row, column) for (row, column), likeness in likenesses.items() if likeness)
    return [TrackMatch(missing[row], new[column], likenesses[row, column], False) for column, row in pairs.items()]


def _candidates(track: Track, sightings: Sequence[Sighting], travel_mm: float, slack: float) -> Iterator[TrackMatch]:
    latest = track.sightings[-1]
    length_mm = latest.look.size_mm[0]
    slack_mm = min(slack * abs(travel_mm - track.seen_at_mm), MOST_SLACK * length_mm)
    reach_mm = slack_mm + 2 * MARGIN * length_mm
    tail, y0, front, y1 = track.box_at(travel_mm)
    # What has been seen to move seldom stays behind, and what has stayed behind seldom moves.
    # A track that the look before showed has the first claim.
    moving_weight = (0.6 if track.stationary else 1.0) * (0.8 if track.misses else 1.0)
    staying_weight = 0.4 if track.moves else 1.0 if track.stationary else 0.6
    for seen in sightings:
        if seen.y0 > y1 + reach_mm or seen.y1 < y0 - reach_mm:
            continue
        moving = staying = 0.0
        if seen.tail < front + reach_mm and seen.front > tail - reach_mm:
            moving = _likeness(track, seen, travel_mm, slack_mm)
        if seen.tail < latest.front and seen.front > latest.tail:
            staying = iou(latest.box, seen.box)
        moving = moving_weight * moving if moving >= LEAST_LIKENESS else 0
        staying = staying_weight * staying if staying >= STAYED_IOU else 0
        if moving or staying:
            yield TrackMatch(track, seen, max(moving, staying), staying > moving)


def _likeness(track: Track, seen: Sighting, travel_mm: float, slack_mm: float) -> float:
    """The IoU over the stretch of belt that both have seen, once the track has used its slack to meet the box."""
    length_mm = seen.look.size_mm[0]
    tail, y0, front, y1 = track.box_at(travel_mm)
    offsets = []
    if not (track.tail_unseen or seen.tail_cut):
        offsets.append(seen.tail - tail)
    if not (track.front_unseen or seen.front_cut):
        offsets.append(seen.front - front)
    along = _clipped(_shared(offsets[0], offsets[-1]), slack_mm) if offsets else 0
    across = _clipped(_shared(seen.y0 - y0, seen.y1 - y1), slack_mm / 2)
    tail = max(tail + along, 0)
    front = min(front + along, length_mm)
    if front <= tail:
        return 0
    margin = MARGIN * length_mm
    seen_tail = max(seen.tail, tail) if track.tail_unseen else seen.tail
    if seen_tail > seen.front:
        return 0
    known = tail - margin, y0 + across - margin, front + margin, y1 + across + margin
    overlap = iou(known, (seen_tail - margin, seen.y0 - margin, seen.front + margin, seen.y1 + margin))
    if track.tail_unseen or seen.front_cut:
        # A part of a piece may be much narrower than the whole, so the widths count for little.
        overlap = max(overlap, 0.6 * _overlap_of_part(known, seen_tail - margin, seen, margin))
    return overlap * (1 - 0.3 * math.hypot(along, across) / (slack_mm + margin))


def _overlap_of_part(known: Sequence[float], seen_tail: float, seen: Sighting, margin: float) -> float:
    """The IoU along the belt, times the share of the narrower one that the wider one covers across it."""
    tail, y0, front, y1 = known
    seen_front = seen.front + margin
    seen_y0 = seen.y0 - margin
    seen_y1 = seen.y1 + margin
    along = (min(front, seen_front) - max(tail, seen_tail)) / (max(front, seen_front) - min(tail, seen_tail))
    across = (min(y1, seen_y1) - max(y0, seen_y0)) / min(y1 - y0, seen_y1 - seen_y0)
    return max(along, 0) * max(across, 0)


def _shared(one: float, other: float) -> float:
    """The part of two edges' offsets that they have in common."""
    return min(one, other, key=abs) if one * other > 0 else 0


def _clipped(offset: float, limit: float) -> float:
    return min(max(offset, -limit), limit)


def _roll_likeness(track: Track, seen: Sighting, travel_mm: float) -> float:
    tail, y0, front, y1 = track.box_at(travel_mm)
    distance = math.hypot(seen.centre_mm - (tail + front) / 2, (seen.y0 + seen.y1 - y0 - y1) / 2)
    longest_mm = LONGEST_ROLL * seen.look.size_mm[0]
    if distance >= longest_mm or not area(track.box) / 2 < area(seen.box) < 2 * area(track.box):
        return 0
    return (1 - distance / longest_mm) * (track.vote()[0] == seen.material)
