"""Where and how a gripper takes hold of a piece."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pickline.arrays import Floats
from pickline.tracking.piece import Piece
from pickline.vision.relief import Relief

CELLS_ACROSS_CUP = 24
"""The grid on which a cup's place is sought, where the piece has no relief."""
MOST_CELLS = 128
LEAST_MEASURED = 0.5
"""A patch of which less than this share has been measured is not known to be flat."""
OFF_CENTRE_COST = 0.02
"""A millimetre away from the piece's centre of area is as bad as this much unevenness, since the piece would tip."""


@dataclass(frozen=True, slots=True)
class Grasp:
    """The point of a piece at which a picker aims."""

    belt_mm: float
    """The travel at which the point was at x = 0."""
    y_mm: float
    height_mm: float | None
    """Of the piece's surface at the point."""
    angle_deg: float
    """Along which jaws close, from +x toward +y. It is from 0 to 180, or within the wrist's range."""
    grip_mm: float
    """The piece's extent in that direction."""

    @classmethod
    def of(cls, piece: Piece) -> "Grasp":
        """Well inside the piece, and across its short axis."""
        shape = piece.shape
        return cls(piece.grasp_belt_mm, piece.grasp_y_mm, piece.grasp_height_mm, shape.angle_deg, shape.grip_mm)


def jaw_grasp(piece: Piece, wrist_deg: tuple[float, float] | None) -> Grasp:
    """Across the piece, or as nearly so as the wrist can turn."""
    grasp = Grasp.of(piece)
    if wrist_deg is None:
        return grasp
    least, most = wrist_deg
    # Jaws that are turned by half a circle close along the same line.
    half_turns = round(((least + most) / 2 - grasp.angle_deg) / 180)
    wanted_deg = grasp.angle_deg + 180 * half_turns
    if least <= wanted_deg <= most:
        return replace(grasp, angle_deg=round(wanted_deg, 1))
    angle_deg = min(max(wanted_deg, least), most)
    direction = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    # The jaws open evenly about the grasp point, so the side that is further from it decides.
    reach_mm = np.abs((_outline(piece) - piece.shape.grasp_mm) @ direction).max()
    return replace(grasp, angle_deg=angle_deg, grip_mm=round(2 * float(reach_mm), 1))


def suction_grasp(piece: Piece, cup_mm: float) -> Grasp | None:
    """On the flattest patch that fits the cup. None if the piece has no room for it."""
    outline = _outline(piece)
    relief = piece.relief or _blank_relief(outline, cup_mm)
    rows, columns = np.nonzero(_room_mm(outline, relief) >= cup_mm / 2)
    if not len(rows):
        return None
    places_mm = np.column_stack([columns, rows]) * relief.cell_mm + relief.origin_mm
    costs_mm = OFF_CENTRE_COST * np.linalg.norm(places_mm - piece.shape.grasp_mm, axis=1)
    if piece.relief:
        costs_mm += _unevenness_mm(piece.relief, cup_mm)[rows, columns]
    x_mm, y_mm = places_mm[costs_mm.argmin()].tolist()
    height_mm = round(piece.relief.height_at((x_mm, y_mm), cup_mm / 2), 1) if piece.relief else piece.grasp_height_mm
    return replace(Grasp.of(piece), belt_mm=piece.belt_mm - x_mm, y_mm=piece.y_mm + y_mm, height_mm=height_mm)


def _outline(piece: Piece) -> Floats:
    """From the piece's centre. For a piece with no outline, its box stands in."""
    if piece.shape.outline_mm:
        return np.array(piece.shape.outline_mm)
    x = piece.length_mm / 2
    y = piece.width_mm / 2
    return np.array([(-x, -y), (x, -y), (x, y), (-x, y)])


def _blank_relief(outline: Floats, cup_mm: float) -> Relief:
    extent_mm = np.ptp(outline, axis=0)
    cell_mm = max(cup_mm / CELLS_ACROSS_CUP, float(extent_mm.max()) / MOST_CELLS)
    columns, rows = np.ceil(extent_mm / cell_mm).astype(int) + 1
    x_mm, y_mm = outline.min(axis=0).tolist()
    return Relief(np.full((rows, columns), np.nan, np.float32), (x_mm, y_mm), cell_mm)


def _room_mm(outline: Floats, grid: Relief) -> Floats:
    """For each cell, the least that its distance from the outline can be on this grid, or 0 outside."""
    rows, columns = grid.heights_mm.shape
    corners = np.round((outline - grid.origin_mm) / grid.cell_mm).astype(np.int32)
    inside = cv2.fillPoly(np.zeros((rows + 2, columns + 2), np.uint8), [corners + 1], (1,))
    to_outside = cv2.distanceTransform(inside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
    return np.asarray(np.maximum(to_outside - 1.5, 0) * grid.cell_mm)


def _unevenness_mm(relief: Relief, cup_mm: float) -> Floats:
    """For each cell, the standard deviation of the heights under a cup there. A slope counts, as a cup comes down."""
    side = max(round(cup_mm / relief.cell_mm), 1) | 1
    measured = np.isfinite(relief.heights_mm)
    heights_mm = np.where(measured, relief.heights_mm, 0).astype(np.float64)
    share = cv2.blur(measured.astype(np.float64), (side, side))
    weight = np.maximum(share, 1e-6)
    mean_mm = cv2.blur(heights_mm, (side, side)) / weight
    variance = cv2.blur(heights_mm**2, (side, side)) / weight - mean_mm**2
    return np.where(share >= LEAST_MEASURED, np.sqrt(np.maximum(variance, 0)), cup_mm)
