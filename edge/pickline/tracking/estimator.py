"""From a track to a piece: its material, its place and its shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol
from weakref import WeakKeyDictionary

from pickline.belt.looks import Look
from pickline.camera.frame import Picture
from pickline.planning.recipe import Recipe
from pickline.tracking.piece import Piece
from pickline.tracking.placement import Viewpoint, lies_alike, locate, usual_sightings
from pickline.tracking.sighting import Sighting
from pickline.tracking.track import Track
from pickline.tracking.views import Naming, View, Views
from pickline.vision.card import PIECE, UNKNOWN
from pickline.vision.naming import Namer
from pickline.vision.shape import Shape

NAMED_AT_ONCE = 8
"""By the embedder, between two chances for picks to go out. A classifier may be slow, so gives one for each piece."""


class Networks(Protocol):
    materials: tuple[str, ...]
    """The detector's, in the order of a look's scores."""
    min_score: float

    @property
    def namers(self) -> Sequence[Namer]: ...

    def name(self, namer: Namer, view: View) -> Naming: ...

    def has_segmented(self, look: Look) -> bool:
        """Whether outlines from this look cost no further run of the network."""

    def outline(self, sightings: Sequence[Sighting]) -> list[Shape | None]: ...


@dataclass(frozen=True, slots=True)
class Appraisal:
    piece: Piece
    as_detected: Piece
    """The same, with the name and the score that it had before any classifier."""
    sightings: Sequence[Sighting]


@dataclass(slots=True)
class _Notes:
    """What the networks have been asked about a track."""

    views: Views = field(default_factory=Views)
    outlined: Sighting | None = None
    outline: Shape | None = None


class PieceEstimator:
    """Names, places and outlines the tracks that are pieces."""

    def __init__(self, networks: Networks, camera: Viewpoint, recipe: Recipe) -> None:
        self._networks, self._camera, self.recipe = networks, camera, recipe
        self._notes: WeakKeyDictionary[Track, _Notes] = WeakKeyDictionary()
        self._count = 0

    def keep_views(self, tracks: Sequence[Track], picture: Picture) -> None:
        """`picture` is that of the tracks' latest sightings."""
        for track in tracks:
            self._notes.setdefault(track, _Notes()).views.add(View(track.sightings[-1], picture))

    def work_ahead(self, tracks: Sequence[Track]) -> Iterator[None]:
        """Names and outlines the pieces whose next look may be their last, and yields now and then."""
        wanted = []
        for number, track in enumerate(filter(self._nearly_due, tracks), 1):
            *before_classifier, naming = self._namings(track)
            if before_classifier or number % NAMED_AT_ONCE == 0:
                yield
            if self._notes[track].views.doubtful:
                naming = self._namings(track, again=True)[-1]
                yield
            if self.recipe.rule_for(naming.material, naming.score):
                wanted.append(track)
        self._outline(wanted)

    def appraise(self, track: Track) -> Appraisal:
        """Once for each track."""
        *earlier, naming = self._namings(track)
        rule = self.recipe.rule_for(naming.material, naming.score)
        place, outline, look = locate(track, self._camera), None, track.sightings[-1].look
        if not place.rolled_unseen:
            self._outline([track] if rule else [])
            outline = self._notes[track].outline
        if rule and not any(seen.whole for seen in track.sightings):
            outline = self._outline_from_a_part(track)
        del self._notes[track]
        (tail, y0, front, y1), scale, camera_mm = place.box, place.parallax_scale, self._camera.height_mm
        shape = outline.shrunk(scale or 1) if outline else Shape.of_box(front - tail, y1 - y0)
        self._count += 1
        piece = Piece(
            id=f"{look.run_id}-{self._count}",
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
            shape=shape,
            mass_kg=self.recipe.mass_kg(naming.material, rule, shape.area_mm2),
            whole=not (track.tail_unseen or track.front_unseen),
            detected_as=earlier[-1].material if earlier else None,
        )
        detected = earlier[0] if earlier else naming
        as_detected = replace(piece, material=detected.material, score=round(detected.score, 3))
        return Appraisal(piece, as_detected, track.sightings)

    def _nearly_due(self, track: Track) -> bool:
        """Whether it is seen whole and plainly, and a later look would show it no better or would be its last."""
        seen = track.sightings[-1]
        if not seen.whole or seen.presence < self._networks.min_score or track.stationary:
            return False
        stretch = seen.look.since_last
        next_step_mm = seen.look.step_mm if stretch.reliable else min(abs(stretch.length_mm), seen.look.step_mm)
        return seen.centre_mm + next_step_mm / 2 >= 0.75 * seen.look.last_from_mm

    def _namings(self, track: Track, again: bool = False) -> list[Naming]:
        """Its names in the order in which they were given. The detector's counts only if it is a material."""
        index, score = track.vote()
        namings = [Naming(self._networks.materials[index], score)]
        for namer in self._networks.namers:
            if namer.renames(namings[-1].material):
                namings.append(self._notes[track].views.naming(namer, self._networks.name, again))
        # A line that has just changed to a detector of materials has no embedder for the pieces still in view.
        return [each for each in namings if each.material != PIECE] or [Naming(UNKNOWN, 0)]

    def _outline(self, tracks: Sequence[Track]) -> None:
        """From a sighting of the whole piece as it lies now, unless it has been outlined so."""
        due = {}
        for track in tracks:
            whole, outlined = usual_sightings(track), self._notes[track].outlined
            if whole and not (outlined and lies_alike(whole[-1], outlined)):
                ready = [seen for seen in whole if self._networks.has_segmented(seen.look)]
                due[track] = ready[-1] if ready and lies_alike(whole[-1], ready[-1]) else whole[-1]
        for track, shape in zip(due, self._networks.outline([*due.values()]) if due else (), strict=True):
            self._notes[track].outlined, self._notes[track].outline = due[track], shape

    def _outline_from_a_part(self, track: Track) -> Shape | None:
        """For a piece that no look shows whole, from the sighting that is nearest to its centre."""
        tail, y0, front, y1 = track.box
        offsets_mm = {
            seen: (seen.centre_mm - travel_mm - (tail + front) / 2, (seen.y0 + seen.y1 - y0 - y1) / 2)
            for seen, travel_mm in zip(track.sightings, track.travels_mm, strict=True)
        }
        seen = min(offsets_mm, key=lambda each: abs(offsets_mm[each][0]))
        (part,) = self._networks.outline([seen])
        return part and part.of_whole(offsets_mm[seen], min((seen.front - seen.tail) / (front - tail), 1))
