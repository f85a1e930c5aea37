"""Which box of a look shows which known piece."""

import math

import numpy as np

from pickline.arrays import Floats
from pickline.sorting.track import Sighting, Track
from pickline.vision.geometry import areas, overlaps

SLACK_MM = 8.0
"""Boxes are widened by this, so that a small piece still overlaps itself after a small error in the travel."""
LEAST_IOU = 0.3
LONGEST_ROLL_MM = 100.0


def overlap_in_common_view(tracks: list[Track], boxes: Floats, travel_mm: float, length_mm: float) -> Floats:
    """IoU of each track with each box, over the stretch of belt that both have seen."""
    known = np.array([track.box for track in tracks]).reshape(-1, 4) + np.array([travel_mm, 0, travel_mm, 0])
    known[:, ::2] = np.clip(known[:, ::2], 0, length_mm)
    in_view = known[:, 2] > known[:, 0]
    slack = np.array([-SLACK_MM, -SLACK_MM, SLACK_MM, SLACK_MM])
    known, boxes = known + slack, boxes + slack
    seen_from = np.where([track.tail_unseen for track in tracks], known[:, 0], -math.inf)
    lengths = np.maximum(boxes[:, 2] - np.maximum(boxes[:, 0], seen_from[:, None]), 0)
    shared = overlaps(known, boxes)
    return np.asarray(
        in_view[:, None] * shared / (areas(known)[:, None] + lengths * (boxes[:, 3] - boxes[:, 1]) - shared)
    )


def roll_likeness(track: Track, sighting: Sighting) -> float:
    """Above 0 if a piece that is missing from its place could have rolled to this new one."""
    tail, y0, front, y1 = track.box
    along = (sighting.tail + sighting.front - tail - front) / 2 - sighting.travel_mm
    distance = math.hypot(along, (sighting.y0 + sighting.y1 - y0 - y1) / 2)
    growth = (sighting.front - sighting.tail) * (sighting.y1 - sighting.y0) / max((front - tail) * (y1 - y0), 1)
    if distance >= LONGEST_ROLL_MM or not 0.5 < growth < 2:
        return 0
    same_material = track.vote()[0] == sighting.scores.index(max(sighting.scores))
    return (1 - distance / LONGEST_ROLL_MM) * same_material
