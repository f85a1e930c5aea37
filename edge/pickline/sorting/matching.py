"""Which box of a look shows which known piece."""

import math
from collections.abc import Iterator

from pickline.sorting.track import Sighting, Track
from pickline.vision.geometry import area, best_of, shared_area

SLACK_MM = 8.0
"""Boxes are widened by this, so that a small piece still overlaps itself after a small error in the travel."""
LEAST_IOU = 0.3
LONGEST_ROLL_MM = 100.0


def in_place(tracks: list[Track], sightings: list[Sighting], travel_mm: float, length_mm: float) -> dict[int, int]:
    """A track's index for a sighting's, by their IoU over the stretch of belt that both have seen."""
    boxes = [(s.tail - SLACK_MM, s.y0 - SLACK_MM, s.front + SLACK_MM, s.y1 + SLACK_MM) for s in sightings]

    def likenesses() -> Iterator[tuple[float, int, int]]:
        for row, track in enumerate(tracks):
            tail, front = max(track.box[0] + travel_mm, 0), min(track.box[2] + travel_mm, length_mm)
            known = tail - SLACK_MM, track.box[1] - SLACK_MM, front + SLACK_MM, track.box[3] + SLACK_MM
            for column, box in enumerate(boxes if front > tail else ()):
                if shared := shared_area(known, box):
                    seen = (max(box[0], known[0]), *box[1:]) if track.tail_unseen else box
                    yield shared / (area(known) + area(seen) - shared), row, column

    return best_of(each for each in likenesses() if each[0] >= LEAST_IOU)


def rolled(missing: dict[int, Track], new: dict[int, Sighting]) -> dict[int, int]:
    """Likewise, for pieces that are missing from their place and boxes on belt that was empty."""
    return best_of(
        (likeness, row, column)
        for row, track in missing.items()
        for column, sighting in new.items()
        if (likeness := _roll_likeness(track, sighting))
    )


def _roll_likeness(track: Track, sighting: Sighting) -> float:
    tail, y0, front, y1 = track.box
    along = (sighting.tail + sighting.front - tail - front) / 2 - sighting.travel_mm
    distance = math.hypot(along, (sighting.y0 + sighting.y1 - y0 - y1) / 2)
    growth = (sighting.front - sighting.tail) * (sighting.y1 - sighting.y0) / max(area(track.box), 1)
    if distance >= LONGEST_ROLL_MM or not 0.5 < growth < 2:
        return 0
    return (1 - distance / LONGEST_ROLL_MM) * (track.vote()[0] == sighting.material)
