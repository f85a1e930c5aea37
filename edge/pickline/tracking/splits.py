"""Whether two tracks are two pieces or the parts of one. The detector says now this and now that, so the looks vote."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pickline.arrays import Box
from pickline.geometry import area, iou, shared_area
from pickline.tracking.track import Track
from pickline.vision.sighting import Sighting

WITHIN = 0.7
"""A box lies within another that covers this share of it."""
MADE_UP_IOU, LARGEST_PART = 0.7, 0.8
"""Two boxes make up a third if their bounds have its size to this IoU, and neither has more of its area than this."""
DISTORTED_IOU = 0.6
"""The same, against a box from another part of the window."""


@dataclass(slots=True)
class _Votes:
    joined: int = 0
    """The looks that showed both in one box."""
    apart: int = 0

    @property
    def settled(self) -> bool:
        return self.joined > max(2 * self.apart, 1)


class SplitVotes:
    """The votes on each pair of tracks that some look has shown in one box."""

    def __init__(self) -> None:
        self._votes: dict[frozenset[Track], _Votes] = {}

    def parts_with(self, track: Track) -> list[Track]:
        """The other tracks of its piece. A tie makes one piece."""
        pairs = (pair for pair, votes in self._votes.items() if track in pair and votes.joined >= votes.apart)
        return [other for pair in pairs for other in pair if other is not track]

    def disputes(self, track: Track) -> bool:
        return any(track in pair for pair in self._votes)

    def settled(self) -> list[tuple[Track, Track]]:
        """The pairs that are one piece beyond doubt: the track that the latest look missed, and the one that it saw."""
        pairs = (sorted(pair, key=lambda track: -track.misses) for pair, votes in self._votes.items() if votes.settled)
        return [(missed, seen) for missed, seen in pairs if missed.misses and not seen.misses]

    def note_joined(self, missing: Sequence[Track], matched: Mapping[Sighting, Track], travel_mm: float) -> None:
        """Votes for each missing track that lies in another's box, and keeps it in that box."""
        for track in missing:
            box = track.box_in_view(travel_mm)
            if area(box) < area(track.box) / 2:
                continue
            for seen, other in matched.items():
                if lies_within(box, seen.box) or _make_up(box, other.box_in_view(travel_mm), seen.box):
                    votes = self._votes.setdefault(frozenset((track, other)), _Votes(apart=_looks_shared(track, other)))
                    votes.joined += 1
                    track.keep_within(seen, travel_mm)
                    break

    def note_split(self, new: Track, matched: Mapping[Sighting, Track], travel_mm: float) -> None:
        """If a new track lies where a part of another should be, all that one's looks so far have shown them joined.

        Call it before the matched tracks take their sightings.
        """
        box = new.sightings[-1].box
        for seen, other in matched.items():
            before = other.box_in_view(travel_mm)
            if (lies_within(box, before) and not lies_within(box, seen.box)) or _make_up(box, seen.box, before):
                self._votes[frozenset((new, other))] = _Votes(joined=other.looks)

    def note_apart(self) -> None:
        """Call it once the tracks have taken a look's sightings."""
        for pair, votes in self._votes.items():
            votes.apart += not any(track.misses for track in pair)

    def keep_only(self, tracks: Collection[Track]) -> None:
        kept = set(tracks)
        self._votes = {pair: votes for pair, votes in self._votes.items() if pair <= kept}


def is_split_from(track: Track, other: Track) -> bool:
    """Whether the other is often seen alone, and shrinks by just this track's box in the looks that show both.

    It goes by the boxes within each look, so it holds where a lens puts the tracks' places on the belt apart.
    """
    own = {seen.look.time_s: seen.box for seen in track.sightings}
    together = [seen for seen in other.sightings if seen.look.time_s in own]
    alone = [seen for seen in other.sightings if seen.look.time_s not in own and seen.whole]
    if not together or len(alone) < len(together):
        return False
    splits = 0
    for seen in together:
        whole = min(alone, key=lambda each: abs(each.look.time_s - seen.look.time_s)).box
        splits += _fill(own[seen.look.time_s], seen.box, whole, DISTORTED_IOU)
    return splits > len(together) / 2


def seen_together(track: Track, other: Track) -> bool:
    return _looks_shared(track, other) > 0


def _looks_shared(track: Track, other: Track) -> int:
    return len({seen.look.time_s for seen in track.sightings} & {seen.look.time_s for seen in other.sightings})


def lies_within(box: Box, other: Box) -> bool:
    shared = shared_area(box, other)
    return shared > 0 and shared >= WITHIN * area(box)


def _make_up(one: Box, other: Box, whole: Box) -> bool:
    """By sizes more than by places, since one side of the comparison has only been carried on with the belt."""
    return bool(shared_area(one, whole)) and _fill(one, other, whole, MADE_UP_IOU)


def _fill(one: Box, other: Box, whole: Box, least_iou: float) -> bool:
    """Whether the bounds of two parts have the whole's size."""
    if max(area(one), area(other)) >= LARGEST_PART * area(whole):
        return False
    length = max(one[2], other[2]) - min(one[0], other[0])
    width = max(one[3], other[3]) - min(one[1], other[1])
    return iou((0, 0, length, width), (0, 0, whole[2] - whole[0], whole[3] - whole[1])) >= least_iou
