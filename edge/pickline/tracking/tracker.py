"""Joins the looks into tracks, and gives each piece once. It calls no network and reads no recipe."""

import math
from collections import deque

from pickline.arrays import Box
from pickline.geometry import iou, shared_area
from pickline.tracking.association import Association, LookPair, associate
from pickline.tracking.confirmation import (
    ALIKE_IOU,
    is_double,
    is_printed_on,
    presence,
    rides,
    touches_a_piece,
    travels_in_view,
)
from pickline.tracking.splits import SplitVotes, is_split_from
from pickline.tracking.track import JITTER, MOVED, Track
from pickline.vision.detections import SURE
from pickline.vision.look import Look
from pickline.vision.sighting import Sighting, sightings_in

PROOF = 1.0
"""Of the window. Pieces must move as the odometer says for this far before looks go by distance alone."""
GONE = 1.05
"""Of the window. A track is forgotten when its tail is past this."""
MOST_LOOKS = 300
MOST_COUNTED = 2000
MOST_MISSES, GHOST_MISSES = 100, 3
"""A track is forgotten when so many looks in a row have missed it: if it has moved with the belt, and if not."""


class Tracker:
    """The things in and around the window.

    It keeps a travel of its own, by the pieces where they show it and by the odometer otherwise. So its tracks
    outlast a wrong odometer, and the loss of the belt's position.
    """

    def __init__(self, length_mm: float, odometer_trusted: bool) -> None:
        """An odometer that goes by an encoder or a set speed is trusted until the pieces contradict it."""
        self._length_mm = length_mm
        self._agreed_mm = math.inf if odometer_trusted else 0.0
        self._tracks: list[Track] = []
        self._recent: list[Track] = []
        """Those that the latest look showed plainly."""
        self._splits = SplitVotes()
        self._latest: Look | None = None
        self._travel_mm = self._furthest_mm = 0.0
        self._forward_mm = 0.0
        """The travel since the belt was furthest back."""
        self._has_run = False
        self._looked_at_mm: deque[float] = deque(maxlen=MOST_LOOKS)
        self._counted: deque[Box] = deque(maxlen=MOST_COUNTED)
        """The pieces that have left the window, in case the belt brings them back."""
        self.speed_mm_s: float | None = None
        """At which pieces were last seen to move."""
        self._min_score = self._min_score_alone = self._min_piece_mm = 0.0

    @property
    def bears_out_odometer(self) -> bool:
        return self._agreed_mm >= PROOF * self._length_mm

    @property
    def moving_boxes(self) -> list[Box]:
        """What the latest look showed plainly, but for fixtures."""
        return [track.sightings[-1].box for track in self._recent if not track.stationary]

    @property
    def in_doubt(self) -> bool:
        """Whether further looks could settle something: a track is doubtful, or may be a part of another."""
        waiting = (track for track in self.waiting if not track.stationary)
        return any(track.sightings[-1].presence < SURE or self._splits.disputes(track) for track in waiting)

    @property
    def waiting(self) -> list[Track]:
        """The tracks that the latest look shows, and that have not been counted."""
        return [each for each in self._tracks if not each.counted and not each.misses]

    def update(self, look: Look, min_score: float, min_piece_mm: float, min_score_alone: float) -> None:
        """The limits are those of the detector that made the look. The last is for a piece that touches no other."""
        self._min_score = min_score
        self._min_piece_mm = min_piece_mm
        self._min_score_alone = min_score_alone
        self._forget()
        sightings = sightings_in(look)
        self._absorb(sightings, self._associate(look, sightings))
        self._merge_parts()
        self._latest = look

    def due(self) -> list[Track]:
        """The pieces for which the latest look was the last, the furthest downstream first. Each is given once."""
        look = self._latest
        return self._judge([track for track in self._tracks if self._due(track, look)], look) if look else []

    def remaining(self) -> list[Track]:
        """At the end: the pieces that were still waiting for a look."""
        if not self._latest:
            return []
        # The second time is for the tracks that the first has found to stand for others.
        return self._judge(self._tracks, self._latest) + self._judge(self._tracks, self._latest)

    def _associate(self, look: Look, sightings: list[Sighting]) -> dict[Sighting, Track]:
        """Moves the travel on to this look, and gives the track of each sighting that has one."""
        if not self._latest:
            self._looked_at_mm.append(self._travel_mm)
            return {}
        plain = [seen for seen in sightings if seen.presence >= self._min_score]
        pair = LookPair(self._tracks, self._travel_mm, self._recent, sightings, plain, self._length_mm)
        elapsed_s = look.time_s - self._latest.time_s
        found = associate(pair, look.since_last, self.speed_mm_s and self.speed_mm_s * elapsed_s)
        self._advance(found, elapsed_s)
        return {each.sighting: each.track for each in found.matches}

    def _absorb(self, sightings: list[Sighting], matched: dict[Sighting, Track]) -> None:
        travel_mm = self._travel_mm
        found = set(matched.values())
        missing = [track for track in self._tracks if track not in found]
        new = {seen: Track(seen, travel_mm, self._latest is None) for seen in sightings if seen not in matched}
        self._splits.note_joined(missing, matched, travel_mm)
        for track in new.values():
            self._splits.note_split(track, matched, travel_mm)
        for track in missing:
            track.misses += 1
        for seen, track in matched.items():
            track.add(seen, travel_mm)
        self._splits.note_apart()
        self._tracks += new.values()
        self._recent = [track for seen, track in (matched | new).items() if seen.presence >= self._min_score]

    def _merge_parts(self) -> None:
        """A part that stayed on as a track of its own would take other boxes for itself, and make a piece of them."""
        for part, track in self._splits.settled():
            if part in self._tracks and track in self._tracks:
                track.take_over(part)
                self._tracks.remove(part)

    def _advance(self, found: Association, elapsed_s: float) -> None:
        self._travel_mm += found.shift_mm
        self._forward_mm = max(self._forward_mm + found.shift_mm, 0)
        self._has_run = self._has_run or self._forward_mm >= MOVED * self._length_mm
        self._furthest_mm = max(self._furthest_mm, self._travel_mm)
        # A belt that seems to have run back may not have, so what was seen of the stretch ahead no longer counts.
        while self._looked_at_mm and self._looked_at_mm[-1] > self._travel_mm + JITTER * self._length_mm:
            self._looked_at_mm.pop()
        if not self._looked_at_mm or self._travel_mm - self._looked_at_mm[-1] > JITTER * self._length_mm:
            self._looked_at_mm.append(self._travel_mm)
        if not found.agrees:
            self._agreed_mm = 0
        elif found.measured:
            self._agreed_mm += abs(found.shift_mm)
        if found.measured and elapsed_s > 0:
            self.speed_mm_s = max(found.shift_mm, 0) / elapsed_s

    def _forget(self) -> None:
        gone_mm = GONE * self._length_mm - self._travel_mm
        kept = []
        for track in self._tracks:
            most_misses = MOST_MISSES if track.longest_step or track.vouched_for else GHOST_MISSES
            if track.box[0] < gone_mm and track.misses < most_misses:
                kept.append(track)
            elif track.reported:
                self._counted.append(track.box)
        self._tracks = kept
        self._splits.keep_only(kept)

    def _due(self, track: Track, look: Look) -> bool:
        """A piece longer than the window waits for its tail, unless that went by unseen."""
        tail, _, front, _ = track.box_at(self._travel_mm)
        return (tail if track.tail_unseen else (tail + front) / 2) > look.last_from_mm

    def _judge(self, tracks: list[Track], look: Look) -> list[Track]:
        ready = [track for track in tracks if not track.counted and self._is_sure(track, look)]
        pieces = []
        for track in sorted(ready, key=lambda track: -presence(track, 0)):
            track.part_of = self._same_piece(track, look)
            track.counted = True
            if track.part_of:
                track.part_of.vouched_for = True
            elif not self._has_come_back(track):
                pieces.append(track)
        return sorted(pieces, key=lambda track: -(track.box[0] + track.box[2]))

    def _is_sure(self, track: Track, look: Look) -> bool:
        """Whether it is a piece, unless it is another one again."""
        if track.vouched_for:
            return True
        if not (self._has_run or look.since_last.reliable):
            return False
        tail, y0, front, y1 = track.box
        if track.looks < 2 or math.hypot(front - tail, y1 - y0) < self._min_piece_mm:
            return False
        travels_mm = travels_in_view(track, self._looked_at_mm, self._length_mm)
        watched_mm = max([*travels_mm, *track.travels_mm]) - min([*travels_mm, *track.travels_mm])
        score = presence(track, len(travels_mm))
        if score < self._min_score or not rides(track, watched_mm, look.step_mm):
            return False
        alone = self._min_score_alone
        return score >= alone or touches_a_piece(track, self._tracks, alone, JITTER * self._length_mm)

    def _same_piece(self, track: Track, look: Look) -> Track | None:
        """Another track of the same piece, which has been counted or is the better one to count."""
        parts = self._splits.parts_with(track)
        near = (other for other in self._tracks if other is not track and shared_area(track.box, other.box))
        for other in dict.fromkeys([*parts, *near]):
            if other.stands_for is track:
                continue
            sure = other.counted or self._is_sure(other, look)
            if not other.part_of and is_printed_on(track, other, sure):
                return other
            if not sure:
                continue
            if other in parts and (other.counted or other.looks > track.looks):
                return other
            if not other.part_of and is_double(track, other):
                return other
        return self._reported_whole(track)

    def _reported_whole(self, track: Track) -> Track | None:
        """A reported piece that lies against this track, and that the detector has split to give it."""
        tail, y0, front, y1 = track.box
        margin_mm = JITTER * self._length_mm
        around = tail - margin_mm, y0 - margin_mm, front + margin_mm, y1 + margin_mm
        near = (other for other in self._tracks if other.reported and shared_area(around, other.box))
        return next((other for other in near if is_split_from(track, other)), None)

    def _has_come_back(self, track: Track) -> bool:
        ran_back = self._furthest_mm - self._travel_mm > MOVED * self._length_mm
        from_downstream = track.sightings[0].front > track.sightings[0].look.last_from_mm
        return ran_back and from_downstream and any(iou(track.box, box) > ALIKE_IOU for box in self._counted)
