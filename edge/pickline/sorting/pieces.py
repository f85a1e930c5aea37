"""Joins the looks into pieces, and reports each once."""

from collections.abc import Iterator

from pickline.arrays import Box
from pickline.belt.looks import Look
from pickline.sorting.appraiser import Appraiser
from pickline.sorting.matching import in_place, rolled
from pickline.sorting.piece import Piece
from pickline.sorting.track import Sighting, Track
from pickline.vision.detections import SURE, nested
from pickline.vision.geometry import iou

EDGE_MM = 5.0
"""A box that ends this near the window's edge is taken to be cut by it."""
ALIKE_IOU = 0.55
"""A box that overlaps a reported piece by more than this is that piece again."""
DOUBTFUL_IOU = 0.4
"""So is a doubtful box that overlaps a surer one by this, whatever it names: brick often has mortar on it."""


class Pieces:
    """The pieces in and around the window during one run."""

    def __init__(self, run_id: str, length_mm: float, appraiser: Appraiser) -> None:
        self.run_id, self._length_mm, self._appraiser = run_id, length_mm, appraiser
        self._tracks: list[Track] = []
        self._latest: Look | None = None
        self._plain: list[Box] = []
        self._reported = 0

    def preview(self, part: Look) -> list[Piece]:
        """From a part of a look, the pieces that it shows in their places for the last time. `update` must follow."""
        sightings = self._sightings(part)
        pairs = in_place(self._tracks, sightings, part.travel_mm, self._length_mm)
        for index, row in pairs.items():
            self._tracks[row].add(sightings[index])
        return self._report(
            [self._tracks[row] for row in sorted(pairs.values()) if _due(self._tracks[row], part)], part
        )

    def update(self, look: Look) -> list[Piece]:
        """The pieces for which this was the last look."""
        self._absorb(look)
        self._latest = look
        pieces = self._report([track for track in self._tracks if _due(track, look)], look)
        gone_mm = self._length_mm - look.travel_mm
        self._tracks = [track for track in self._tracks if track.box[0] < gone_mm + self._length_mm / 3]
        return pieces

    def work_ahead(self) -> Iterator[None]:
        """Call after `update`. It does now what the next look's picks would have to wait for, and yields in between."""
        assert self._latest
        waiting = [each for each in self._tracks if each.verdict is None and each.sightings[-1].look is self._latest]
        return self._appraiser.work_ahead(waiting)

    def remaining(self) -> list[Piece]:
        """At the end of a run: the pieces that were still waiting for a look."""
        return self._report(self._tracks, self._latest) if self._latest else []

    def in_view(self, travel_mm: float) -> list[Box]:
        """Where the pieces that the latest look showed plainly are now, if they are in the window still."""
        moved = ((tail + travel_mm, y0, front + travel_mm, y1) for tail, y0, front, y1 in self._plain)
        return [box for box in moved if box[0] < self._length_mm * 0.9]

    def _sightings(self, look: Look) -> list[Sighting]:
        rows = zip(look.detections.boxes.tolist(), look.detections.scores.tolist(), strict=True)
        return [
            Sighting(look, index, tail, y0, front, y1, tail < EDGE_MM, front > self._length_mm - EDGE_MM, scores)
            for index, ((tail, y0, front, y1), scores) in enumerate(rows)
        ]

    def _absorb(self, look: Look) -> None:
        sightings, travel_mm, min_score = self._sightings(look), look.travel_mm, self._appraiser.min_score
        plain = [seen for seen in sightings if seen.presence >= min_score]
        self._plain = [(seen.tail - travel_mm, seen.y0, seen.front - travel_mm, seen.y1) for seen in plain]
        pairs = in_place(self._tracks, sightings, travel_mm, self._length_mm)
        if before := self._latest:
            new = {s.index: s for s in plain if s.index not in pairs and s.tail > travel_mm - before.travel_mm}
            missing = {
                row: track
                for row, track in enumerate(self._tracks if new else ())
                if row not in pairs.values()
                and track.sightings[-1].travel_mm == before.travel_mm
                and track.sightings[-1].presence >= min_score
            }
            pairs |= rolled(missing, new)
        for index, sighting in enumerate(sightings):
            if index in pairs:
                self._tracks[pairs[index]].add(sighting)
            else:
                self._tracks.append(Track(sighting))

    def _report(self, tracks: list[Track], look: Look) -> list[Piece]:
        ready = [track for track in tracks if track.verdict is None and track.presence >= self._appraiser.min_score]
        for track in sorted(ready, key=lambda track: -track.presence):
            rivals = (other for other in self._tracks if other is not track and nested(track.box, other.box))
            track.verdict = "double" if any(_doubles(track, other) for other in rivals) else "piece"
        pieces = []
        for track in sorted(ready, key=lambda track: -(track.box[0] + track.box[2])):
            if track.verdict == "piece":
                self._reported += 1
                pieces.append(self._appraiser.piece(track, look, self.run_id, self._reported))
        return pieces


def _due(track: Track, look: Look) -> bool:
    """A piece longer than the window waits for its tail, unless that went by unseen."""
    tail, _, front, _ = track.box
    return (tail if track.tail_unseen else (tail + front) / 2) + look.travel_mm > look.last_from_mm


def _doubles(track: Track, other: Track) -> bool:
    """Whether a track shows the same piece as one that it is nested with."""
    overlap = iou(track.box, other.box)
    if other.verdict == "piece" and overlap > ALIKE_IOU:
        return True
    (material, score), (its_material, its_score) = track.vote(), other.vote()
    doubtful = other.presence > 0 and other.verdict != "double" and score < min(its_score, SURE)
    return doubtful and (material == its_material or overlap > DOUBTFUL_IOU)
