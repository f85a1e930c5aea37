"""By how much the travel that the picture shows may differ from the true one."""

from collections.abc import Sequence

from pickline.arrays import Box

USUAL_ERROR = 0.015
"""Of the travel, either way: a window that was measured with a tape is no more exact."""
USUAL_PARALLAX = 0.06
"""Pieces are nearer to the camera than the belt is, so they seem faster, never slower."""
CUT_MM = 5.0


def unexplained_mm(excess_mm: float, travel_mm: float, faster: float) -> float:
    """What is left of the picture's excess over a travel, if it may seem `faster` by that share, or a bit slower."""
    least, most = sorted((-USUAL_ERROR * travel_mm, faster * travel_mm))
    return excess_mm - min(max(excess_mm, least), most)


def most_parallax(boxes_mm: Sequence[Box], length_mm: float, camera_height_mm: float) -> float:
    """The share by which these pieces may seem too fast. None is taken to be taller than its shorter side."""
    tallest_mm = 0.0
    for tail, y0, front, y1 in boxes_mm:
        cut = tail < CUT_MM or front > length_mm - CUT_MM
        tallest_mm = max(tallest_mm, y1 - y0 if cut else min(front - tail, y1 - y0))
    tallest_mm = min(tallest_mm, camera_height_mm / 3)
    return max(tallest_mm / (camera_height_mm - tallest_mm), USUAL_PARALLAX)
