"""From a track, and what the networks have said of it, to a piece."""

from dataclasses import dataclass, replace

import numpy as np

from pickline.tracking.piece import Piece
from pickline.tracking.placement import (
    Parallax,
    Placement,
    Viewpoint,
    has_moved_since,
    locate,
    on_belt,
    rough_height_mm,
)
from pickline.tracking.track import Track
from pickline.vision.piece_name import Naming
from pickline.vision.relief import Relief
from pickline.vision.shape import Shape
from pickline.vision.sighting import EDGE, Sighting

GRASP_RADIUS_MM = 10.0
"""The height at the grasp point is that of the surface within this distance."""
SLIGHT_MM = 3.0
"""An outline that parallax has changed by less than this is only scaled."""
MOST_HIDDEN_MM = 25.0
"""A piece of which parallax may have pushed more than this out of the window's side is partly seen."""


@dataclass(slots=True)
class Appearance:
    """What vision has measured of a piece, each with the sighting in which it did."""

    outline: Shape | None = None
    outlined: Sighting | None = None
    relief: Relief | None = None
    measured: Sighting | None = None


class PieceEstimator:
    """Gives a piece's place and sizes on the belt, free of parallax."""

    def __init__(self, camera: Viewpoint) -> None:
        self._camera = camera

    def piece(self, number: int, track: Track, naming: Naming, appearance: Appearance) -> Piece:
        relief = appearance.relief
        placement = locate(track, self._camera, relief.median_mm if relief else None)
        if relief and appearance.measured and self._rolled(track, appearance.measured, placement):
            relief = None
            placement = locate(track, self._camera)
        look = track.sightings[-1].look
        tail, y0, front, y1 = placement.box
        piece = Piece(
            id=f"{look.run_id}-{number}",
            run_id=look.run_id,
            material=naming.material,
            score=round(naming.score, 3),
            belt_mm=round(-(tail + front) / 2, 1),
            y_mm=round((y0 + y1) / 2, 1),
            length_mm=round(front - tail, 1),
            width_mm=round(y1 - y0, 1),
            height_mm=None,
            looks=track.looks,
            time_s=round(look.time_s, 4),
            x_mm=round(look.travel_mm + (tail + front) / 2, 1),
            shape=self._shape(placement, appearance),
            whole=not (track.tail_unseen or track.front_unseen or self._hidden(track, placement.parallax)),
        )
        if relief and appearance.measured:
            return self._with_heights(piece, relief, appearance.measured, placement.parallax)
        return replace(piece, rough_height_mm=rough_height_mm(track, self._camera))

    def _rolled(self, track: Track, measured: Sighting, placement: Placement) -> bool:
        """Whether the heights are those of a way in which the piece no longer lies."""
        same_run = measured.look.run_id == track.sightings[-1].look.run_id
        return placement.rolled_unseen or (
            same_run and has_moved_since(measured, track, self._camera, placement.parallax)
        )

    def _hidden(self, track: Track, parallax: Parallax) -> bool:
        seen = track.sightings[-1]
        sides_mm = [side_mm for side_mm, cut in ((seen.y0, seen.y0_cut), (seen.y1, seen.y1_cut)) if cut]
        return any(abs(each - self._camera.y_mm) * (1 - 1 / parallax.far) > MOST_HIDDEN_MM for each in sides_mm)

    def _shape(self, placement: Placement, appearance: Appearance) -> Shape:
        outline = appearance.outline
        seen = appearance.outlined
        parallax = placement.parallax
        tail, y0, front, y1 = placement.box
        if not outline or placement.rolled_unseen:
            return Shape.of_box(front - tail, y1 - y0)
        if seen and self._distortion_mm(seen, parallax) > SLIGHT_MM:
            return self._footprint(outline, seen, parallax) or Shape.of_box(front - tail, y1 - y0)
        return outline.shrunk(parallax.far)

    def _distortion_mm(self, seen: Sighting, parallax: Parallax) -> float:
        """By how much side faces, and a top that is cut off, make the outline differ from a scaled footprint."""
        tail, y0, front, y1 = on_belt(seen, self._camera, parallax)
        along_mm = (seen.front - seen.tail) / parallax.far - (front - tail)
        across_mm = (seen.y1 - seen.y0) / parallax.far - (y1 - y0)
        return max(abs(along_mm), abs(across_mm))

    def _footprint(self, outline: Shape, seen: Sighting, parallax: Parallax) -> Shape | None:
        """A solid's silhouette is its foot and its top together, so its footprint lies within both, scaled back."""
        below = np.array([self._camera.x_mm, self._camera.y_mm])
        silhouette = np.array(outline.outline_mm) + seen.middle_mm - below
        length_mm, width_mm = seen.look.size_mm
        across_mm = silhouette[:, 1] + below[1]
        cut_off = (across_mm < EDGE * length_mm) | (across_mm > width_mm - EDGE * length_mm)
        silhouette[cut_off, 1] *= parallax.far
        to_centre = below - self._centre_mm(seen, parallax)
        return outline.within([silhouette / parallax.far + to_centre, silhouette / parallax.near + to_centre])

    def _with_heights(self, piece: Piece, relief: Relief, seen: Sighting, parallax: Parallax) -> Piece:
        below = np.array([self._camera.x_mm, self._camera.y_mm])
        origin_mm = below + (np.add(relief.origin_mm, seen.middle_mm) - below) / parallax.far
        x_mm, y_mm = (origin_mm - self._centre_mm(seen, parallax)).tolist()
        placed = Relief(relief.heights_mm, (x_mm, y_mm), relief.cell_mm / parallax.far)
        top_mm = relief.top_mm
        return replace(
            piece,
            height_mm=round(top_mm, 1),
            height_source="measured",
            grasp_height_mm=round(min(placed.height_at(piece.shape.grasp_mm, GRASP_RADIUS_MM), top_mm), 1),
            volume_mm3=round(relief.mean_mm * piece.shape.area_mm2),
            relief=placed,
        )

    def _centre_mm(self, seen: Sighting, parallax: Parallax) -> tuple[float, float]:
        """Where in the window the piece's centre really was."""
        tail, y0, front, y1 = on_belt(seen, self._camera, parallax)
        return (tail + front) / 2 + seen.travel_mm, (y0 + y1) / 2
