"""Has each piece named, outlined and measured once, and as a rule before its last look."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from pickline.camera.frame import Picture
from pickline.inspection.views import Views
from pickline.timing import StageTimer
from pickline.tracking.estimator import Appearance, PieceEstimator
from pickline.tracking.piece import Piece
from pickline.tracking.placement import lies_alike, usual_sightings
from pickline.tracking.track import Track
from pickline.vision.card import PIECE, UNKNOWN
from pickline.vision.naming import NO_PIECE, Namer
from pickline.vision.piece_name import Naming
from pickline.vision.shape import Shape
from pickline.vision.sighting import Sighting
from pickline.vision.stereo import StereoMatcher, View
from pickline.vision.window_detector import WindowDetector

NEARLY_DUE = 0.75
"""Of the way to a piece's last look."""

Pickable = Callable[[str, float], bool]
"""Whether a piece of this material and score might be picked. Only such a piece is worth an outline."""


@dataclass(frozen=True, slots=True)
class Inspection:
    """A piece, with what is needed to show it to a person."""

    piece: Piece
    as_detected: Piece
    """The same, with the name and the score that it had before any classifier."""
    sightings: Sequence[Sighting]
    best_view: View


@dataclass(slots=True)
class _Answers:
    """What the networks have said of a track so far."""

    views: Views = field(default_factory=Views)
    appearance: Appearance = field(default_factory=Appearance)
    measured_whole: bool = False
    """Whether both views of its stereo pair showed it whole."""


class PieceInspector:
    """Puts the tracks that are pieces to the networks, and hands their answers to the estimator."""

    def __init__(
        self,
        networks: WindowDetector,
        stereo: StereoMatcher | None,
        estimator: PieceEstimator,
        pickable: Pickable,
        timer: StageTimer,
    ) -> None:
        """There is no `stereo` under a camera of unknown height."""
        self._stereo = stereo
        self._timer = timer
        self._networks = networks
        self._estimator = estimator
        self._pickable = pickable
        self._answers: WeakKeyDictionary[Track, _Answers] = WeakKeyDictionary()
        self._numbers = itertools.count(1)

    def keep_views(self, tracks: Sequence[Track], picture: Picture) -> None:
        """`picture` is that of the tracks' latest sightings."""
        for track in tracks:
            answers = self._answers.setdefault(track, _Answers())
            answers.views.add(View(track.sightings[-1], picture))

    def work_ahead(self, tracks: Sequence[Track]) -> None:
        """Names, outlines and measures the pieces whose next look may be their last."""
        nearly_due = list(filter(self._nearly_due, tracks))
        pickable = []
        for track in nearly_due:
            naming = self._namings(track)[-1]
            if self._answers[track].views.doubtful:
                naming = self._namings(track, again=True)[-1]
            if self._pickable(naming.material, naming.score):
                pickable.append(track)
        self._outline(pickable)
        for track in nearly_due:
            self._measure(track)

    def inspect(self, track: Track) -> Inspection | None:
        """Once for each track. None for what has been taught to be no piece, such as a stain."""
        namings = self._namings(track)
        naming = namings[-1]
        if naming.material == NO_PIECE:
            del self._answers[track]
            return None
        if self._pickable(naming.material, naming.score):
            self._outline_at_last(track)
        self._measure(track)
        answers = self._answers.pop(track)
        best_view = answers.views.best
        piece = self._estimator.piece(next(self._numbers), track, naming, answers.appearance)
        if len(namings) == 1:
            return Inspection(piece, piece, track.sightings, best_view)
        piece = replace(piece, detected_as=namings[-2].material)
        as_detected = replace(piece, material=namings[0].material, score=round(namings[0].score, 3))
        return Inspection(piece, as_detected, track.sightings, best_view)

    def _nearly_due(self, track: Track) -> bool:
        """Whether it is seen whole and plainly, and a later look would show it no better or would be its last."""
        seen = track.sightings[-1]
        if not seen.whole or seen.presence < self._networks.min_score or track.stationary:
            return False
        look = seen.look
        next_step_mm = look.step_mm if look.since_last.reliable else min(abs(look.since_last.length_mm), look.step_mm)
        return seen.centre_mm + next_step_mm / 2 >= NEARLY_DUE * look.last_from_mm

    def _namings(self, track: Track, again: bool = False) -> list[Naming]:
        """Its names in the order in which they were given. The detector's counts only if it is a material."""
        index, score = track.vote()
        namings = [Naming(self._networks.materials[index], score)]
        for namer in self._networks.namers:
            if namer.renames(namings[-1].material):
                namings.append(self._answers[track].views.naming(namer, self._name, again))
        # A line that has just changed to a detector of materials has no embedder for the pieces still in view.
        return [each for each in namings if each.material != PIECE] or [Naming(UNKNOWN, 0)]

    def _name(self, namer: Namer, view: View) -> Naming:
        return self._networks.name(namer, view.picture, view.sighting.box)

    def _measure(self, track: Track) -> None:
        """Once, unless the piece has rolled since, or its surface showed too little and a better view has come."""
        answers = self._answers[track]
        appearance = answers.appearance
        pair = answers.views.stereo_pair(appearance.outlined)
        if not self._stereo or not pair:
            return
        seen = pair[0].sighting
        if appearance.measured and lies_alike(seen, appearance.measured):
            failed_for_a_cut = not appearance.relief and not answers.measured_whole and pair[1].sighting.whole
            if not failed_for_a_cut:
                return
        outline_mm = appearance.outline and appearance.outline.outline_mm
        appearance.relief = self._stereo.relief(*pair, np.array(outline_mm) if outline_mm else None)
        appearance.measured = seen
        answers.measured_whole = pair[1].sighting.whole
        self._timer("height")

    def _outline_at_last(self, track: Track) -> None:
        if any(seen.whole for seen in track.sightings):
            self._outline([track])
        else:
            self._answers[track].appearance.outline = self._outline_from_a_part(track)

    def _outline(self, tracks: Sequence[Track]) -> None:
        due = {track: seen for track in tracks if (seen := self._sighting_to_outline(track))}
        if not due:
            return
        shapes = self._networks.outline(list(due.values()))
        for (track, seen), shape in zip(due.items(), shapes, strict=True):
            self._answers[track].appearance.outlined = seen
            self._answers[track].appearance.outline = shape

    def _sighting_to_outline(self, track: Track) -> Sighting | None:
        """One that shows the whole piece as it lies now, or None if it has been outlined so."""
        whole = usual_sightings(track)
        outlined = self._answers[track].appearance.outlined
        if not whole or (outlined and lies_alike(whole[-1], outlined)):
            return None
        segmented = [seen for seen in whole if self._networks.has_segmented(seen.look)]
        if segmented and lies_alike(whole[-1], segmented[-1]):
            return segmented[-1]
        return whole[-1]

    def _outline_from_a_part(self, track: Track) -> Shape | None:
        """For a piece that no look shows whole, from the sighting that is nearest to its centre."""
        tail, y0, front, y1 = track.box
        offsets_mm = {
            seen: (seen.centre_mm - travel_mm - (tail + front) / 2, (seen.y0 + seen.y1 - y0 - y1) / 2)
            for seen, travel_mm in zip(track.sightings, track.travels_mm, strict=True)
        }
        seen = min(offsets_mm, key=lambda each: abs(offsets_mm[each][0]))
        (part,) = self._networks.outline([seen])
        share = min((seen.front - seen.tail) / (front - tail), 1)
        return part and part.of_whole(offsets_mm[seen], share)
