"""Joins the looks into pieces, and reports each once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from pickline.arrays import Floats
from pickline.belt.looks import Look
from pickline.sorting.matching import LEAST_IOU, overlap_in_common_view, roll_likeness
from pickline.sorting.piece import Piece
from pickline.sorting.recipe import Recipe
from pickline.sorting.shape import Shape
from pickline.sorting.track import Sighting, Track, Viewpoint
from pickline.vision.detections import SURE, nested
from pickline.vision.geometry import best_pairs, ious

EDGE_MM = 5.0
"""A box that ends this near the window's edge is taken to be cut by it."""
FAINT_SHARE = 0.5
"""Of the threshold. A look counts down to this, since the other looks can bear it out."""
ALIKE_IOU = 0.55
"""A box that overlaps a reported piece by more than this is that piece again."""
DOUBTFUL_IOU = 0.4
"""So is a doubtful box that overlaps a surer one by this, whatever it names: brick often has mortar on it."""


@dataclass(frozen=True, slots=True)
class Setting:
    """What stays the same from run to run. Another model may only add materials, at the end."""

    materials: Sequence[str]
    min_score: float
    length_mm: float
    camera: Viewpoint
    outline: Callable[[Sighting], Shape | None] | None
    witness: Callable[[Piece, Sighting], None]
    """Told of each piece, with the look that showed it best."""


class Pieces:
    """The pieces in and around the window during one run."""

    def __init__(self, run_id: str, setting: Setting, recipe: Recipe) -> None:
        self.run_id, self.recipe, self._length_mm = run_id, recipe, setting.length_mm
        self.adopt(setting)
        self._tracks: list[Track] = []
        self._latest: Look | None = None
        self._plain: Floats = np.zeros((0, 4))
        self._reported = 0

    def adopt(self, setting: Setting) -> None:
        self._setting, self._min_score = setting, setting.min_score

    def update(self, look: Look) -> list[Piece]:
        """The pieces for which this was the last look."""
        self._absorb(look)
        self._latest = look
        # A piece longer than the window waits for its tail, unless that went by unseen.
        pieces = self._report(
            [
                track
                for track in self._tracks
                if (track.box[0] + track.box[2]) / 2 + look.travel_mm > look.last_from_mm
                and (not track.tail_unseen or track.box[0] + look.travel_mm > look.last_from_mm)
            ]
        )
        gone_mm = self._length_mm - look.travel_mm
        self._tracks = [track for track in self._tracks if track.box[0] < gone_mm + self._length_mm / 3]
        return pieces

    def outline_ahead(self) -> None:
        """Call between looks. Outlines the pieces whose next look is their last, so that their picks need not wait."""
        look = self._latest
        for track in self._tracks if look and self._setting.outline else ():
            seen = track.sightings[-1]
            plain = seen.look is look and seen.presence >= self._min_score
            if plain and track.verdict is None and seen.tail + seen.front > seen.look.last_from_mm:
                index, score = track.vote()
                self._outline(track, wanted=bool(self.recipe.want_for(self._setting.materials[index], score)))

    def remaining(self) -> list[Piece]:
        """At the end of a run: the pieces that were still waiting for a look."""
        return self._report(self._tracks)

    def in_view(self, travel_mm: float) -> Floats:
        """Where the pieces that the latest look showed plainly are now, if they are in the window still."""
        boxes = self._plain + np.array([travel_mm, 0, travel_mm, 0])
        return np.asarray(boxes[boxes[:, 0] < self._length_mm * 0.9])

    def _absorb(self, look: Look) -> None:
        boxes, edge_mm = look.detections.boxes, self._length_mm - EDGE_MM
        sightings = [
            Sighting(look, index, *box, box[0] < EDGE_MM, box[2] > edge_mm, scores)  # type: ignore[call-arg]
            for index, (box, scores) in enumerate(zip(boxes.tolist(), look.detections.scores.tolist(), strict=True))
        ]
        plain = look.detections.scores.sum(axis=1) >= self._min_score
        self._plain = boxes[plain] - np.array([look.travel_mm, 0, look.travel_mm, 0])
        pairs = best_pairs(overlap_in_common_view(self._tracks, boxes, look.travel_mm, self._length_mm), LEAST_IOU)
        pairs |= self._rolled(look, sightings, pairs)
        for index, sighting in enumerate(sightings):
            if index in pairs:
                self._tracks[pairs[index]].add(sighting)
            else:
                self._tracks.append(Track(sighting))

    def _rolled(self, look: Look, sightings: list[Sighting], pairs: dict[int, int]) -> dict[int, int]:
        """Pairs pieces missing from their place with plain boxes on belt that the look before showed empty."""
        if self._latest is None:
            return {}
        likeness = np.zeros((len(self._tracks), len(sightings)))
        matched, fresh_mm = set(pairs.values()), look.travel_mm - self._latest.travel_mm
        for column, sighting in enumerate(sightings):
            if column not in pairs and sighting.tail > fresh_mm and sighting.presence >= self._min_score:
                for row, track in enumerate(self._tracks):
                    before = track.sightings[-1]
                    if row not in matched and before.travel_mm == self._latest.travel_mm:
                        likeness[row, column] = roll_likeness(track, sighting) * (before.presence >= self._min_score)
        return best_pairs(likeness, math.ulp(0))

    def _report(self, tracks: list[Track]) -> list[Piece]:
        ready = [track for track in tracks if track.verdict is None and track.presence >= self._min_score]
        if not ready:
            return []
        ready.sort(key=lambda track: -track.presence)
        own, others = (np.array([track.box for track in each]) for each in (ready, self._tracks))
        for track, row, overlapping in zip(
            ready, ious(own, others).tolist(), nested(own, others).tolist(), strict=True
        ):
            rivals = compress(zip(self._tracks, row, strict=True), overlapping)
            double = any(other is not track and _doubles(track, other, iou) for other, iou in rivals)
            track.verdict = "double" if double else "piece"
        ready.sort(key=lambda track: -(track.box[0] + track.box[2]))
        pieces = {track: self._piece(track) for track in ready if track.verdict == "piece"}
        for track, piece in pieces.items():
            self._setting.witness(piece, max(reversed(track.sightings), key=lambda seen: seen.whole))
        return list(pieces.values())

    def _outline(self, track: Track, wanted: bool) -> Shape | None:
        """Only a piece that the recipe wants is outlined: once, unless it rolls."""
        if self._setting.outline and wanted and (seen := track.to_outline()):
            track.outlined = seen, self._setting.outline(seen)
        return track.outlined[1] if track.outlined else None

    def _piece(self, track: Track) -> Piece:
        assert self._latest
        self._reported += 1
        camera, (index, score) = self._setting.camera, track.vote()
        (tail, y0, front, y1), swell, moved_unseen = track.locate(camera)
        material, score = self._setting.materials[index], round(score, 3)
        want = self.recipe.want_for(material, score)
        outlined = None if moved_unseen else self._outline(track, wanted=bool(want))
        shape = outlined.shrunk(swell or 1) if outlined else Shape.of_box(front - tail, y1 - y0)
        return Piece(
            id=f"{self.run_id}-{self._reported}",
            run_id=self.run_id,
            material=material,
            score=score,
            belt_mm=round(-(tail + front) / 2, 1),
            y_mm=round((y0 + y1) / 2, 1),
            length_mm=round(front - tail, 1),
            width_mm=round(y1 - y0, 1),
            height_mm=round(camera.height_mm * (1 - 1 / swell)) if swell and camera.height_mm else None,
            looks=len(track.sightings),
            time_s=round(self._latest.time_s, 4),
            x_mm=round(self._latest.travel_mm + (tail + front) / 2, 1),
            shape=shape,
            mass_kg=self.recipe.mass_kg(material, want, shape.area_mm2),
            whole=not (track.tail_unseen or all(seen.front_cut for seen in track.sightings)),
        )


def _doubles(track: Track, other: Track, iou: float) -> bool:
    """Whether a track shows the same piece as one that it is nested with."""
    if other.verdict == "piece" and iou > ALIKE_IOU:
        return True
    (material, score), (its_material, its_score) = track.vote(), other.vote()
    doubtful = other.presence > 0 and other.verdict != "double" and score < min(its_score, SURE)
    return doubtful and (material == its_material or iou > DOUBTFUL_IOU)
