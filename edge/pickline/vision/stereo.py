"""A piece's heights from two looks. The belt's travel between them is the baseline of a stereo pair.

A point at height h under a camera at H seems H / (H - h) times as fast as the belt. So in two pictures of the window,
its disparity is what it has moved by beyond the belt's own travel.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Box, Floats, Image
from pickline.belt.window import Window
from pickline.camera.frame import Picture
from pickline.geometry import project, scaling, shifting
from pickline.vision.relief import Relief
from pickline.vision.sighting import Sighting

LEAST_BASELINE = 1 / 8
"""Of the window's length."""
TALLEST = 0.3
"""Of the camera's height."""
PIECE_PX = 52
"""A larger piece is shrunk, so that its area is that of a square with this side."""
MOST_DISPARITIES = 64
BELOW_BELT_PX = 3
"""The search starts at this negative disparity, so that a flat piece's peak has both its flanks."""
BLOCK_PX = 9
SUBPIXELS = 16
"""The matcher gives disparities in so many parts of a cell."""
RIM_PX = 5
"""The rim is left out. Its contrast with the belt would match even where the surface is plain."""
LEAST_CORRELATION = 0.6
"""Between a block and its match. The best of many blocks of pure noise stays under this."""
LEAST_MEASURED, LEAST_CELLS = 0.4, 40
"""A piece has a relief only if this share of its inside, and so many cells, have been matched."""
BELT_MM = 4.0
"""A height that is nearer to 0 than this may be the belt's own."""


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """A sighting, with the full-resolution picture that it was made from."""

    sighting: Sighting
    picture: Picture


def baseline_mm(reference: Sighting, other: Sighting) -> float:
    """The belt's travel between the two. It is 0 unless it was measured apart from the pieces, and is long enough."""
    travel_mm = other.travel_mm - reference.travel_mm
    usable = other.look.travel_epoch == reference.look.travel_epoch
    return travel_mm if usable and abs(travel_mm) >= LEAST_BASELINE * reference.look.size_mm[0] else 0


class StereoMatcher:
    """Measures reliefs under one camera, by block matching. It serves one thread at a time."""

    def __init__(self, window: Window, camera_height_mm: float) -> None:
        self._window = window
        self._camera_mm = camera_height_mm
        outline = np.array(window.corners_px, np.float32)
        self._camera_px_mm = math.sqrt(window.length_mm * window.width_mm / cv2.contourArea(outline))
        self._matcher = cv2.StereoBM.create(16, BLOCK_PX)
        self._matcher.setMinDisparity(-BELOW_BELT_PX)
        self._matcher.setTextureThreshold(0)
        self._matcher.setUniquenessRatio(12)
        # A false match spreads over about a block, so a smaller island of heights is dropped.
        self._matcher.setSpeckleWindowSize(BLOCK_PX**2)
        self._matcher.setSpeckleRange(SUBPIXELS)

    def relief(self, reference: View, other: View, outline_mm: Floats | None) -> Relief | None:
        """As the reference shows it, from the centre of its box, as is `outline_mm`. None for a plain surface."""
        seen = reference.sighting
        baseline = baseline_mm(seen, other.sighting)
        most_mm = self._most_disparity_mm(seen, other.sighting, abs(baseline))
        piece_mm = math.sqrt((seen.front - seen.tail) * (seen.y1 - seen.y0))
        cell_mm = max(self._camera_px_mm, piece_mm / PIECE_PX, most_mm / (MOST_DISPARITIES - BELOW_BELT_PX))
        count = 16 * math.ceil((most_mm / cell_mm + BELOW_BELT_PX) / 16)
        to_cells, size = _grid(seen.box, cell_mm, count, mirrored=baseline > 0)
        left = self._window.warp_by(to_cells, size).grey(reference.picture)
        right = self._window.warp_by(to_cells @ shifting(-baseline, 0), size).grey(other.picture)
        disparities = self._matched(left, right, count)
        heights_mm = self._camera_mm * disparities / (disparities + abs(baseline) / cell_mm)
        inside = _inside(seen, outline_mm, to_cells, left.shape)[:, count:]
        # A box holds some belt too, which must not pass for a flat piece.
        lowest_mm = BELT_MM if outline_mm is None else -BELT_MM
        measured = inside & (heights_mm >= lowest_mm)
        if np.count_nonzero(measured) < max(LEAST_MEASURED * np.count_nonzero(inside), LEAST_CELLS):
            return None
        heights_mm = _smoothed(heights_mm, measured)
        return _relief(heights_mm, to_cells @ shifting(*seen.middle_mm), count, cell_mm)

    def _most_disparity_mm(self, seen: Sighting, other: Sighting, baseline: float) -> float:
        """A block's box moves by at least half its top's disparity. A lump's may not, but it is no taller than wide."""
        moved_mm = max(abs(other.tail - seen.tail), abs(other.front - seen.front))
        lump_mm = min(seen.front - seen.tail, seen.y1 - seen.y0, TALLEST * self._camera_mm)
        most_mm = max(2 * (moved_mm - baseline), baseline * lump_mm / (self._camera_mm - lump_mm))
        return min(most_mm + BELT_MM, baseline * TALLEST / (1 - TALLEST))

    def _matched(self, left: Image, right: Image, count: int) -> Floats:
        """For the columns from `count` on, the disparity in cells, or NaN where no match holds up."""
        self._matcher.setNumDisparities(count)
        fixed_point = cv2.medianBlur(self._matcher.compute(left, right)[:, count:], 3)
        disparities = fixed_point.astype(np.float32) / SUBPIXELS
        cells = np.indices(disparities.shape, np.float32)
        matches = cv2.remap(right, np.asarray(cells[1] + count - disparities), np.asarray(cells[0]), cv2.INTER_LINEAR)
        holds = (disparities > -BELOW_BELT_PX) & (_correlation(left[:, count:], matches) >= LEAST_CORRELATION)
        return np.where(holds, disparities, np.float32(np.nan))


def _grid(box: Box, cell_mm: float, count: int, mirrored: bool) -> tuple[Floats, tuple[int, int]]:
    """The matrix from millimetres to cells, and their number. The matcher searches leftward, over `count` cells."""
    tail, y0, front, y1 = box
    columns = math.ceil((front - tail) / cell_mm) + count + BELOW_BELT_PX
    rows = max(math.ceil((y1 - y0) / cell_mm), BLOCK_PX + 2)
    along = scaling(-1, 1) @ shifting(-front, -y0) if mirrored else shifting(-tail, -y0)
    return shifting(count, 0) @ scaling(1 / cell_mm, 1 / cell_mm) @ along, (max(columns, count + 2 * BLOCK_PX), rows)


def _correlation(one: Image, other: Image) -> Floats:
    """Of the fine detail in the block around each cell. Shading does not count, as it tells no disparity."""
    block = BLOCK_PX, BLOCK_PX
    first, second = (each - cv2.blur(each, (7, 7)) for each in (one.astype(np.float32), other.astype(np.float32)))
    energy = cv2.blur(first * first, block) * cv2.blur(second * second, block)
    return np.asarray(cv2.blur(first * second, block) / np.sqrt(np.maximum(energy, 0) + 1))


def _inside(seen: Sighting, outline_mm: Floats | None, to_cells: Floats, shape: tuple[int, ...]) -> Image:
    """The cells well within the outline, or else within the ellipse that fits the box."""
    if outline_mm is None:
        turns = np.linspace(0, math.tau, 16, endpoint=False)
        outline_mm = np.column_stack([np.cos(turns), np.sin(turns)]) * (seen.front - seen.tail, seen.y1 - seen.y0) / 2
    outline = project(to_cells, outline_mm + seen.middle_mm)
    mask = cv2.fillPoly(np.zeros(shape, np.uint8), [outline.astype(np.int32)], (1,))
    kernel = np.ones((2 * RIM_PX + 1, 2 * RIM_PX + 1), np.uint8)
    return np.asarray(cv2.erode(mask, kernel, borderValue=(0,)).view(bool))


def _smoothed(heights_mm: Floats, measured: Image) -> Floats:
    """The mean of the measured heights in the block around each cell, so that noise does not pass for the top."""
    block = BLOCK_PX, BLOCK_PX
    share = cv2.blur(measured.astype(np.float32), block)
    mean_mm = cv2.blur(np.where(measured, heights_mm, np.float32(0)), block) / np.maximum(share, 1e-3)
    return np.where(measured, np.maximum(mean_mm, 0), np.float32(np.nan))


def _relief(heights_mm: Floats, to_cells: Floats, count: int, cell_mm: float) -> Relief:
    """With its columns running downstream again."""
    mirrored = to_cells[0, 0] < 0
    first_column = count + (heights_mm.shape[1] - 0.5 if mirrored else 0.5)
    x_mm = (first_column - to_cells[0, 2]) / to_cells[0, 0]
    y_mm = (0.5 - to_cells[1, 2]) / to_cells[1, 1]
    return Relief(heights_mm[:, ::-1] if mirrored else heights_mm, (float(x_mm), float(y_mm)), cell_mm)
