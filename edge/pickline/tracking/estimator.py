"""From a track, its name and its outline to a piece."""

from pickline.tracking.piece import Piece
from pickline.tracking.placement import Placement, Viewpoint, locate
from pickline.tracking.track import Track
from pickline.vision.shape import Shape
from pickline.vision.window_detector import Naming


class PieceEstimator:
    """Gives a piece's place and sizes on the belt, free of parallax."""

    def __init__(self, camera: Viewpoint) -> None:
        self._camera = camera

    def place(self, track: Track) -> Placement:
        return locate(track, self._camera)

    def piece(self, number: int, track: Track, placement: Placement, naming: Naming, outline: Shape | None) -> Piece:
        look = track.sightings[-1].look
        tail, y0, front, y1 = placement.box
        scale = placement.parallax_scale
        camera_mm = self._camera.height_mm
        return Piece(
            id=f"{look.run_id}-{number}",
            run_id=look.run_id,
            material=naming.material,
            score=round(naming.score, 3),
            belt_mm=round(-(tail + front) / 2, 1),
            y_mm=round((y0 + y1) / 2, 1),
            length_mm=round(front - tail, 1),
            width_mm=round(y1 - y0, 1),
            height_mm=round(camera_mm * (1 - 1 / scale)) if scale and camera_mm else None,
            looks=track.looks,
            time_s=round(look.time_s, 4),
            x_mm=round(look.travel_mm + (tail + front) / 2, 1),
            shape=outline.shrunk(scale or 1) if outline else Shape.of_box(front - tail, y1 - y0),
            whole=not (track.tail_unseen or track.front_unseen),
        )
