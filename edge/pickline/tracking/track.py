"""The sightings of one piece, and how it has moved between them."""

from collections import deque
from dataclasses import dataclass
from itertools import zip_longest

from pickline.arrays import Box
from pickline.vision.sighting import Sighting

JITTER = 0.01
"""Of the window's length: how far a box's edge may stray, by the detector's noise or the camera's shaking."""
SPEED_SPREAD = 0.5
"""A piece may seem slower than the belt by this share, or the belt than it, as a lens and parallax distort speeds."""
MOST_SLANT = 0.5
"""The most that a piece which rides may seem to move across the belt, for its way along it."""
MOVED = 0.05
"""Of the window's length. What has gone this far downstream is no fixture."""
MOST_SIGHTINGS = 24
MOST_SCORES = 300


@dataclass(frozen=True, slots=True)
class Step:
    """A piece's way from one sighting to the next, by the ends that both show."""

    earlier: Sighting
    later: Sighting
    along_mm: float
    across_mm: float
    rigid: bool
    """False if its two ends moved differently, as when the detector splits a piece or joins two."""

    @classmethod
    def between(cls, earlier: Sighting, later: Sighting, expected_mm: float) -> "Step | None":
        """Of two ends that disagree, the one that moved more nearly as expected counts."""
        ends = []
        if not (earlier.tail_cut or later.tail_cut):
            ends.append(later.tail - earlier.tail)
        if not (earlier.front_cut or later.front_cut):
            ends.append(later.front - earlier.front)
        if not ends:
            return None
        across_mm = min(later.y0 - earlier.y0, later.y1 - earlier.y1, key=abs)
        tolerance_mm = 2 * JITTER * later.look.size_mm[0] + SPEED_SPREAD * min(map(abs, ends))
        if abs(ends[0] - ends[-1]) <= tolerance_mm:
            return cls(earlier, later, (ends[0] + ends[-1]) / 2, across_mm, True)
        return cls(earlier, later, min(ends, key=lambda end: abs(end - expected_mm)), across_mm, False)

    def follows(self, belt_mm: float) -> bool:
        """Whether it is the way of something that lies on a belt which moved this far."""
        jitter_mm = JITTER * self.later.look.size_mm[0]
        spread_mm = SPEED_SPREAD * max(abs(belt_mm), abs(self.along_mm))
        in_step = abs(self.along_mm - belt_mm) <= jitter_mm + spread_mm
        return in_step and abs(self.across_mm) <= jitter_mm + MOST_SLANT * abs(self.along_mm)


class Track:
    """One thing that the looks have found, be it a piece or not.

    Its `box` is fixed to the belt: the x are those of the window less the tracker's travel.
    """

    def __init__(self, first: Sighting, travel_mm: float, from_the_start: bool = False) -> None:
        self.sightings = [first]
        """Bounded, but always with the first and the latest."""
        self.travels_mm = [travel_mm]
        """The tracker's travel at each of them."""
        self.from_the_start = from_the_start
        """Whether the very first look showed it, so that it was not seen to come."""
        self.misses = 0
        """The looks since the latest sighting."""
        self.looks = 1
        self.presences = deque([first.presence], MOST_SCORES)
        """Those of its sightings. Looks between which the belt has hardly moved share one."""
        self._scored_at_mm = travel_mm
        self.box: Box = first.tail - travel_mm, first.y0, first.front - travel_mm, first.y1
        self.tail_unseen = first.tail_cut
        self.front_unseen = first.front_cut
        self.longest_step: Step | None = None
        """Of those in which it followed the belt."""
        self.counted = False
        """Whether it has been reported, or put down to another track. It still takes sightings after that."""
        self.part_of: Track | None = None
        """Another track of the same piece, which is reported in its place."""
        self.vouched_for = False
        """Whether another track, which was sure to be a piece, has been put down to this one."""
        self._seen_whole = first.whole
        self._in_step_mm = 0.0
        self._advance_mm = 0.0
        """From the furthest upstream that it has been."""
        self._left_behind_mm = 0.0
        """How far the belt has gone on while it stayed where it was."""
        self._moved_mm = MOVED * first.look.size_mm[0]

    @property
    def reported(self) -> bool:
        return self.counted and not self.part_of

    @property
    def stands_for(self) -> "Track":
        """The track under which its piece is counted, or is to be."""
        return self.part_of.stands_for if self.part_of else self

    @property
    def seen_at_mm(self) -> float:
        return self.travels_mm[-1]

    @property
    def ridden_mm(self) -> float:
        """How far it has been seen to go downstream with the belt."""
        return min(self._in_step_mm, self._advance_mm)

    @property
    def moves(self) -> bool:
        return self._advance_mm > self._moved_mm and not self.stationary

    @property
    def stationary(self) -> bool:
        """Whether it stands still in the picture while the belt moves, as a rail or a glare does."""
        return self._left_behind_mm > 2 * self._moved_mm

    def box_at(self, travel_mm: float) -> Box:
        """In the window, if it rides with the belt. What has gone out of view is included."""
        tail, y0, front, y1 = self.box
        return tail + travel_mm, y0, front + travel_mm, y1

    def box_in_view(self, travel_mm: float) -> Box:
        tail, y0, front, y1 = self.box_at(travel_mm)
        length_mm = self.sightings[-1].look.size_mm[0]
        return min(max(tail, 0), length_mm), y0, min(max(front, 0), length_mm), y1

    def keep_within(self, other: Sighting, travel_mm: float) -> None:
        """Moves its box along the belt, as little as it takes to lie within a box that shows it and another."""
        tail, y0, front, y1 = self.box_in_view(travel_mm)
        shift_mm = max(other.tail - tail, 0) + min(other.front - front, 0)
        self.box = self.box[0] + shift_mm, y0, self.box[2] + shift_mm, y1

    def step_to(self, sighting: Sighting, travel_mm: float) -> Step | None:
        return Step.between(self.sightings[-1], sighting, travel_mm - self.seen_at_mm)

    def add(self, sighting: Sighting, travel_mm: float) -> None:
        belt_mm = travel_mm - self.seen_at_mm
        if step := self.step_to(sighting, travel_mm):
            self._measure(step, belt_mm)
        self._fit_box(sighting, travel_mm, step.along_mm if step else belt_mm)
        self.misses = 0
        self.travels_mm.append(travel_mm)
        self.looks += 1
        self._score(sighting, travel_mm)
        self.sightings.append(sighting)
        if len(self.sightings) > MOST_SIGHTINGS:
            self._thin_out()

    def take_over(self, part: "Track") -> None:
        """Goes on for another track, which has turned out to show a part of the same piece."""
        self.looks = max(self.looks, part.looks)
        self.presences = max(self.presences, part.presences, key=len)
        self._in_step_mm = max(self._in_step_mm, part._in_step_mm)
        self._advance_mm = max(self._advance_mm, part._advance_mm)
        self.from_the_start = self.from_the_start or part.from_the_start
        self.vouched_for = self.vouched_for or part.vouched_for or part.part_of is self
        reported = self.reported or part.reported
        third = next(iter({self.stands_for, part.stands_for} - {self, part}), None)
        self.counted = reported or third is not None
        self.part_of = None if reported else third

    def vote(self) -> tuple[int, float]:
        """The material's index and its mean score."""
        length = max(self.box[2] - self.box[0], 1)
        weights = [1 if s.whole else max(min((s.front - s.tail) / length, 1) ** 2, 0.01) for s in self.sightings]
        totals = [
            sum(weight * score for weight, score in zip(weights, scores, strict=True))
            for scores in zip_longest(*(sighting.scores for sighting in self.sightings), fillvalue=0.0)
        ]
        return totals.index(max(totals)), max(totals) / sum(weights)

    def _score(self, sighting: Sighting, travel_mm: float) -> None:
        if abs(travel_mm - self._scored_at_mm) > JITTER * sighting.look.size_mm[0]:
            self.presences.append(sighting.presence)
            self._scored_at_mm = travel_mm
        else:
            self.presences[-1] = (self.presences[-1] + sighting.presence) / 2

    def _measure(self, step: Step, belt_mm: float) -> None:
        # The end that moved as expected would carry a fixture whose box changes size ever further.
        own_mm = step.along_mm if step.rigid else step.later.centre_mm - step.earlier.centre_mm
        self._advance_mm = max(self._advance_mm + own_mm, 0)
        if step.follows(belt_mm):
            # After several missed looks, any box in about the right place would have matched.
            self._in_step_mm += step.along_mm / (1 + self.misses)
            if self.longest_step is None or step.along_mm >= self.longest_step.along_mm:
                self.longest_step = step
        self._left_behind_mm = min(max(self._left_behind_mm + belt_mm - 3 * own_mm, 0), 4 * self._moved_mm)

    def _fit_box(self, seen: Sighting, travel_mm: float, moved_mm: float) -> None:
        """An end that the window cuts off is where it was before, moved on as the rest has."""
        tail, y0, front, y1 = self.box_at(self.seen_at_mm + moved_mm)
        tail = min(tail, seen.tail) if seen.tail_cut else seen.tail
        front = max(front, seen.front) if seen.front_cut else seen.front
        if seen.whole:
            y0 = seen.y0
            y1 = seen.y1
        elif not self._seen_whole:
            y0 = min(y0, seen.y0)
            y1 = max(y1, seen.y1)
        self.box = tail - travel_mm, y0, front - travel_mm, y1
        self._seen_whole = self._seen_whole or seen.whole
        self.tail_unseen = self.tail_unseen and seen.tail_cut
        self.front_unseen = self.front_unseen and seen.front_cut

    def _thin_out(self) -> None:
        """Drops the sighting whose neighbours lie closest together."""
        places = [sighting.centre_mm for sighting in self.sightings]
        index = min(range(1, len(places) - 1), key=lambda n: abs(places[n + 1] - places[n - 1]))
        del self.sightings[index], self.travels_mm[index]
