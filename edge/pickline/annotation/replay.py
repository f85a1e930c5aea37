"""Goes through a timeline, frame by frame."""

from collections import Counter
from dataclasses import dataclass

from pickline.annotation.course import Course
from pickline.annotation.passage import Passage
from pickline.annotation.timeline import Timeline
from pickline.arrays import Floats

SAME_TIME_S = 1e-3
MOST_NEAR = 500


@dataclass(frozen=True, slots=True, eq=False)
class ReplayFrame:
    """What there is to show on one frame."""

    pieces: list[tuple[Passage, Floats]]
    """Those in the window, each with its box in millimetres."""
    counts: Counter[str]
    alarms: list[str]


class Replay:
    """A reader of a timeline, which gives what was true at each frame's time."""

    def __init__(self, timeline: Timeline, length_mm: float) -> None:
        """`length_mm` is the window's."""
        self._timeline = timeline
        self._length_mm = length_mm
        self._passages = timeline.passages()
        self._reports = timeline.reports()
        self._next_passage = next(self._passages, None)
        self._next_report = next(self._reports, None)
        self._near: dict[Passage, Course] = {}
        """The pieces in and around the window."""
        self._counts = Counter[str]()

    def at(self, time_s: float) -> ReplayFrame:
        """Times must rise from call to call."""
        travel_mm = self._timeline.travel_at(time_s)
        self._admit(time_s, travel_mm)
        self._count(time_s)
        pieces = []
        for passage, course in list(self._near.items()):
            box = course.box_at(time_s, travel_mm)
            if box is None:
                continue
            if box[2] > 0 and box[0] < self._length_mm:
                pieces.append((passage, box))
            elif box[0] >= self._length_mm and time_s > passage.times_s[-1]:
                del self._near[passage]
        return ReplayFrame(pieces, self._counts.copy(), self._timeline.alarms_at(time_s + SAME_TIME_S))

    def _admit(self, time_s: float, travel_mm: float) -> None:
        """A piece can be in the window for up to a window's length before its first look."""
        while passage := self._next_passage:
            first_s = passage.times_s[0]
            far_off = self._timeline.travel_at(first_s) > travel_mm + self._length_mm
            if first_s > time_s and (far_off or len(self._near) >= MOST_NEAR):
                return
            self._near[passage] = Course(passage, self._timeline.travel_at, self._length_mm)
            self._next_passage = next(self._passages, None)

    def _count(self, time_s: float) -> None:
        while self._next_report and self._next_report[0] <= time_s + SAME_TIME_S:
            self._counts[self._next_report[1]] += 1
            self._next_report = next(self._reports, None)
