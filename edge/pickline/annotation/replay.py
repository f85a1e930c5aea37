"""Goes through a timeline, frame by frame."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pickline.annotation.passage import Passage
from pickline.annotation.timeline import Timeline
from pickline.arrays import Floats

SAME_TIME_S = 1e-3


@dataclass(frozen=True, slots=True, eq=False)
class Moment:
    """What there is to show on one frame."""

    pieces: list[tuple[Passage, Floats]]
    """Those in the window, each with its box in millimetres."""
    counts: Counter[str]
    alarms: list[str]


class Replay:
    def __init__(self, timeline: Timeline, length_mm: float) -> None:
        """`length_mm` is the window's."""
        self._timeline, self._length_mm = timeline, length_mm
        self._passages, self._reports = timeline.passages(), timeline.reports()
        self._next_passage, self._next_report = next(self._passages, None), next(self._reports, None)
        self._near: dict[Passage, Floats] = {}
        """The pieces in and around the window, each with the travel at its looks."""
        self._counts = Counter[str]()

    def at(self, time_s: float) -> Moment:
        """Times must rise from call to call."""
        travel_mm = self._timeline.travel_at(time_s)
        self._admit(time_s, travel_mm)
        self._count(time_s)
        pieces = []
        for passage, travels_mm in list(self._near.items()):
            box = passage.box_at(time_s, travel_mm, travels_mm)
            if box[2] > 0 and box[0] < self._length_mm:
                pieces.append((passage, box))
            elif box[0] > 2 * self._length_mm and time_s > passage.times_s[-1]:
                del self._near[passage]
        return Moment(pieces, self._counts.copy(), self._timeline.alarms_at(time_s + SAME_TIME_S))

    def _admit(self, time_s: float, travel_mm: float) -> None:
        """A piece can be in the window for up to a window's length before its first look."""
        while passage := self._next_passage:
            first_s = passage.times_s[0]
            if first_s > time_s and self._timeline.travel_at(first_s) > travel_mm + self._length_mm:
                return
            self._near[passage] = np.array([self._timeline.travel_at(each) for each in passage.times_s])
            self._next_passage = next(self._passages, None)

    def _count(self, time_s: float) -> None:
        while self._next_report and self._next_report[0] <= time_s + SAME_TIME_S:
            self._counts[self._next_report[1]] += 1
            self._next_report = next(self._reports, None)
