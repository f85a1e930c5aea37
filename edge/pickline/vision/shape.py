"""What a piece's outline means for a gripper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pickline.arrays import Floats, Image

BOX_FILL = 0.65
"""The share of its box that a broken piece covers: the mean over the shipped model's training photos."""
WELL_INSIDE = 0.7
"""A grasp point is at least this share of the greatest possible distance from the outline."""
MOST_CLEARANCE_MM = 30.0
BURIED_HULL, BITTEN_HULL, BURIED_RIM = 0.2, 0.08, 0.65
"""Buried: others fill the first share of its convex hull, or the second while they touch the third of its rim.
The rim alone proves nothing, since a piece on top of a slab is touched all round."""
OUTLINE_TOLERANCE_PX = 0.9
RASTER_PX = 64
"""Across the longer side of an outline that is drawn anew."""


@dataclass(frozen=True, slots=True)
class Shape:
    """A piece's outline and its figures. Places are in millimetres from the piece's centre, along x and y."""

    grasp_mm: tuple[float, float]
    angle_deg: float
    """The direction across the piece, in which the jaws close: from 0 to 180, from +x toward +y."""
    grip_mm: float
    """The piece's extent in that direction."""
    area_mm2: float
    clearance_mm: float | None = None
    """To the nearest neighbour, up to MOST_CLEARANCE_MM."""
    buried: bool = False
    outline_mm: tuple[tuple[float, float], ...] | None = None
    """None where the shape is only the box's."""

    @classmethod
    def of_box(cls, length_mm: float, width_mm: float) -> "Shape":
        across = 0 if length_mm <= width_mm else 90
        return cls((0, 0), across, round(min(length_mm, width_mm), 1), round(BOX_FILL * length_mm * width_mm))

    def of_whole(self, offset_mm: tuple[float, float], share: float) -> "Shape":
        """From a part, which is this share of the piece's length and whose centre lies this far from the piece's."""
        points = self.grasp_mm, *(self.outline_mm or ())
        grasp, *outline = ((x + offset_mm[0], y + offset_mm[1]) for x, y in points)
        return replace(self, grasp_mm=grasp, area_mm2=self.area_mm2 / share, outline_mm=tuple(outline) or None)

    def within(self, polygons: Sequence[Floats]) -> "Shape | None":
        """The shape of what lies within all the polygons, with this one's neighbours."""
        mm_per_px = float(np.ptp(polygons[0], axis=0).max()) / RASTER_PX
        centre = 2 - polygons[0].min(axis=0) / mm_per_px
        own = np.ones((RASTER_PX + 4, RASTER_PX + 4), np.uint8)
        for polygon in polygons:
            corners = np.round((polygon / mm_per_px + centre - 0.5) * 16).astype(np.int32)
            own[cv2.fillPoly(np.zeros_like(own), [corners], (1,), shift=4) == 0] = 0
        shape = shape_of(own, np.zeros_like(own), mm_per_px, tuple(centre.tolist()))
        return shape and replace(shape, clearance_mm=self.clearance_mm, buried=self.buried).shrunk(1)

    def shrunk(self, parallax_scale: float) -> "Shape":
        """Takes out the parallax of a piece that seemed `parallax_scale` times its size."""
        points = self.grasp_mm, *(self.outline_mm or ())
        grasp, *outline = ((round(x / parallax_scale, 1), round(y / parallax_scale, 1)) for x, y in points)
        sizes = round(self.grip_mm / parallax_scale, 1), round(self.area_mm2 / parallax_scale**2)
        return Shape(grasp, self.angle_deg, *sizes, self.clearance_mm, self.buried, tuple(outline) or None)


def shape_of(own: Image, others: Image, mm_per_px: float, centre: tuple[float, float]) -> Shape | None:
    """From masks of 0 and 1, and the piece's centre in them. Only its largest part counts."""
    contours, _ = cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    rim = max(contours, key=cv2.contourArea, default=None)
    if rim is None or len(rim) < 8:
        return None
    if len(contours) > 1:
        own = own & cv2.fillPoly(np.zeros_like(own), [rim], (1,))
    moments = cv2.moments(own, binaryImage=True)
    x0 = centre[0] - 0.5
    y0 = centre[1] - 0.5
    across = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2 + math.pi / 2
    grasp = _grasp_point(own, moments["m10"] / moments["m00"], moments["m01"] / moments["m00"])
    outline = cv2.approxPolyDP(rim, OUTLINE_TOLERANCE_PX, closed=True).tolist()
    clearance_px, buried = _among(rim, others) if cv2.countNonZero(others) else (math.inf, False)
    cos = math.cos(across)
    sin = math.sin(across)
    extent = [x * cos + y * sin for ((x, y),) in cv2.convexHull(rim).tolist()]
    return Shape(
        grasp_mm=((grasp[0] - x0) * mm_per_px, (grasp[1] - y0) * mm_per_px),
        angle_deg=round(math.degrees(across), 1) % 180,
        grip_mm=(max(extent) - min(extent) + 1) * mm_per_px,
        area_mm2=moments["m00"] * mm_per_px**2,
        clearance_mm=round(min(clearance_px * mm_per_px, MOST_CLEARANCE_MM), 1),
        buried=buried,
        outline_mm=tuple(((x - x0) * mm_per_px, (y - y0) * mm_per_px) for ((x, y),) in outline),
    )


def _grasp_point(own: Image, x: float, y: float) -> tuple[float, float]:
    """The centre of the area, or where that is off the piece or near its edge, the nearest point well inside."""
    depth = cv2.distanceTransform(own, cv2.DIST_L2, 3)
    least = WELL_INSIDE * cv2.minMaxLoc(depth)[1]
    if depth[round(y), round(x)] >= least:
        return x, y
    rows, columns = np.nonzero(depth >= least)
    nearest = np.hypot(columns - x, rows - y).argmin()
    return float(columns[nearest]), float(rows[nearest])


def _among(rim: Image, others: Image) -> tuple[float, bool]:
    """The gap to the nearest neighbour in pixels, and whether the piece is buried."""
    gaps = cv2.distanceTransform(1 - others, cv2.DIST_L2, 3)[rim[:, 0, 1], rim[:, 0, 0]] - 1
    hull = cv2.fillConvexPoly(np.zeros_like(others), cv2.convexHull(rim), (1,))
    covered = cv2.countNonZero(hull & others) / cv2.countNonZero(hull)
    return max(float(gaps.min()), 0), bool(
        covered > BURIED_HULL or (covered > BITTEN_HULL and np.mean(gaps < 1) > BURIED_RIM)
    )
