"""From a track to a piece: its material, its place and its shape."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from pickline.belt.looks import Look
from pickline.sorting.piece import Piece
from pickline.sorting.recipe import Recipe
from pickline.sorting.shape import Shape
from pickline.sorting.track import Sighting, Track, Viewpoint
from pickline.vision.card import UNKNOWN


class Networks(Protocol):
    materials: tuple[str, ...]
    """The detector's, in the order of a look's scores."""
    min_score: float

    def classifies(self, material: str) -> bool:
        """Whether pieces of this material get a second look."""

    def classify(self, seen: Sighting) -> tuple[str, float] | None:
        """The material and its score. None for a sighting of an earlier look, whose frame is gone."""

    def outline(self, sightings: Sequence[Sighting]) -> list[Shape | None]: ...


class Appraiser:
    def __init__(self, networks: Networks, camera: Viewpoint, recipe: Recipe) -> None:
        self._networks, self._camera, self.recipe = networks, camera, recipe
        self._appraised: list[tuple[Piece, Track]] = []

    @property
    def min_score(self) -> float:
        return self._networks.min_score

    def work_ahead(self, tracks: list[Track]) -> Iterator[None]:
        """For pieces that the latest look shows: classifies them, and outlines them before their last looks."""
        networks, wanted = self._networks, []
        for track in tracks:
            if (seen := track.sightings[-1]).presence < self.min_score:
                continue
            if seen.whole and not track.classified and networks.classifies(networks.materials[seen.material]):
                yield
                track.classified = networks.classify(seen)
            if track.to_outline() and self.recipe.want_for(*self._naming(track)[:2]):
                wanted.append(track)
        # Many cost little more than one, so none is outlined until the next look may be the last for some.
        if any(seen.tail + seen.front > seen.look.last_from_mm for seen in (track.sightings[-1] for track in wanted)):
            self._outline(wanted)

    def piece(self, track: Track, look: Look, run_id: str, number: int) -> Piece:
        """`look` is its last."""
        (tail, y0, front, y1), swell, moved_unseen = track.locate(self._camera)
        material, score, detected_as = self._naming(track)
        want, outlined, height_mm = self.recipe.want_for(material, score), None, self._camera.height_mm
        if not moved_unseen:
            self._outline([track] if want else [])
            outlined = track.outlined and track.outlined[1]
        shape = outlined.shrunk(swell or 1) if outlined else Shape.of_box(front - tail, y1 - y0)
        piece = Piece(
            id=f"{run_id}-{number}",
            run_id=run_id,
            material=material,
            score=score,
            belt_mm=round(-(tail + front) / 2, 1),
            y_mm=round((y0 + y1) / 2, 1),
            length_mm=round(front - tail, 1),
            width_mm=round(y1 - y0, 1),
            height_mm=round(height_mm * (1 - 1 / swell)) if swell and height_mm else None,
            looks=len(track.sightings),
            time_s=round(look.time_s, 4),
            x_mm=round(look.travel_mm + (tail + front) / 2, 1),
            shape=shape,
            mass_kg=self.recipe.mass_kg(material, want, shape.area_mm2),
            whole=not (track.tail_unseen or all(seen.front_cut for seen in track.sightings)),
            detected_as=detected_as,
        )
        self._appraised.append((piece, track))
        return piece

    def as_detected(self) -> list[tuple[Piece, Piece, list[Sighting]]]:
        """The pieces since the last call as reported and as the detector named them, with their sightings."""
        appraised, self._appraised = self._appraised, []
        return [
            (
                piece,
                replace(piece, material=piece.detected_as, score=round(track.vote()[1], 3))
                if piece.detected_as
                else piece,
                track.sightings,
            )
            for piece, track in appraised
        ]

    def _naming(self, track: Track) -> tuple[str, float, str | None]:
        """The material, its score, and the detector's material if the classifier has overruled it."""
        index, score = track.vote()
        if not self._networks.classifies(material := self._networks.materials[index]):
            return material, round(score, 3), None
        if not track.classified and track.sightings[-1].whole:
            track.classified = self._networks.classify(track.sightings[-1])
        name, score = track.classified or (UNKNOWN, 0)
        return name, round(score, 3), material

    def _outline(self, tracks: list[Track]) -> None:
        """Once for each, unless it rolls."""
        if due := {track: seen for track in tracks if (seen := track.to_outline())}:
            for track, shape in zip(due, self._networks.outline([*due.values()]), strict=True):
                track.outlined = due[track], shape
