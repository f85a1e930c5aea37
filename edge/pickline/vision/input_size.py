"""The size at which a line's detector sees the window."""

import logging
import math

from pickline.arrays import Size
from pickline.config.belt import BeltConfig
from pickline.errors import PicklineError
from pickline.geometry import STRIDE
from pickline.vision.card import Card

log = logging.getLogger(__name__)

USUAL_MIN_PIECE_MM = 40
FEWEST_ACROSS, MOST_ACROSS = 20, 30
"""By default, the smallest piece that matters fits between so many times across the belt. At a finer scale, a plank
across the belt would be beyond the detector's reach."""
MOST_ENLARGEMENT = 1.5
"""Of the camera's own pixels. More costs time and shows nothing new."""
MOST_PIXELS = 2048 * 2048


def min_piece_mm(belt: BeltConfig, detector: Card) -> float | None:
    """The smallest piece that matters. A detector of materials has no default, as it has a scale of its own."""
    if belt.min_piece_mm is None and detector.class_agnostic:
        return min(max(USUAL_MIN_PIECE_MM, belt.width_mm / MOST_ACROSS), belt.width_mm / FEWEST_ACROSS)
    return belt.min_piece_mm


def window_size(belt: BeltConfig, detector: Card) -> Size:
    """In pixels, along the belt and across it."""
    piece_mm = min_piece_mm(belt, detector)
    if piece_mm is None or detector.smallest_px is None or detector.input_size:
        return detector.size_for_window(belt.length_mm, belt.width_mm)
    least_mm = detector.smallest_px * math.sqrt(belt.length_mm * belt.width_mm / MOST_PIXELS)
    if belt.min_piece_mm and belt.min_piece_mm < least_mm:
        raise PicklineError(
            f"belt.min_piece_mm is {piece_mm:g}, for which the detector would need over {MOST_PIXELS // 10**6} million "
            f"pixels a look.\nGive {math.ceil(least_mm * 10) / 10:g} or more, in millimetres, or use a smaller window."
        )
    # The network pads its input to whole strides, so those pixels may as well show the belt.
    wanted = math.ceil(round(detector.smallest_px * belt.width_mm / piece_mm) / STRIDE)
    allowed = math.floor(MOST_ENLARGEMENT * _camera_px_per_mm(belt) * belt.width_mm / STRIDE)
    if belt.min_piece_mm and allowed < wanted:
        log.warning("The camera has too few pixels for pieces of belt.min_piece_mm, so some may be missed.")
    across = STRIDE * max(min(wanted, allowed), 1)
    return max(round(across * belt.length_mm / belt.width_mm), 1), across


def _camera_px_per_mm(belt: BeltConfig) -> float:
    """In the direction in which the camera resolves the window better."""
    first, second, third, fourth = belt.corners_px
    across_px = (math.dist(first, second) + math.dist(third, fourth)) / 2
    along_px = (math.dist(second, third) + math.dist(fourth, first)) / 2
    return max(across_px / belt.width_mm, along_px / belt.length_mm)
