"""The belt's travel as the picture shows it."""

from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

from pickline.belt.motion import MOST_SHIFT, Glance, Motion
from pickline.belt.window import Window
from pickline.camera.frame import Frame

MARK_SPACING = 1 / 8
"""Of the window. Measuring from a mark well behind keeps errors from adding up frame by frame."""
BLIND_MARK_S = 0.5
SPEED_SPAN_S = 0.25
STILL_MM_S = 4.0
MOST_GUESSED_WRONG_MM = 30.0


class Evidence(Enum):
    MEASURED = auto()
    NONE = auto()
    """The travel was carried on at the last known speed."""
    BROKEN = auto()
    """The belt is measured again, at a speed which shows that the guess before it was wrong."""


@dataclass(slots=True)
class _Mark:
    glance: Glance
    time_s: float
    travel_mm: float
    blind_s: float
    """For how long the travel had been guessed when the mark was made."""


class Gauge:
    def __init__(self, window: Window, speed_mm_s: float) -> None:
        self._motion = Motion(window)
        self._spacing_mm = MARK_SPACING * window.length_mm
        self._marks: deque[_Mark] = deque(maxlen=2)
        self._latest: _Mark | None = None
        self._recent: deque[tuple[float, float]] = deque()
        self.travel_mm, self.speed_mm_s = 0.0, speed_mm_s

    def update(self, frame: Frame, occupied: bool) -> Evidence:
        """`occupied` says that pieces are in view, so that a picture without change means a belt at rest."""
        now = _Mark(self._motion.glance(frame.picture), frame.time_s, self.travel_mm, 0)
        before, self._latest = self._latest, now
        evidence = self._place(now, before, occupied) if before else Evidence.NONE
        self.travel_mm = now.travel_mm
        if (
            not self._marks
            or abs(now.travel_mm - self._marks[-1].travel_mm) >= self._spacing_mm
            or (evidence is Evidence.NONE and now.time_s - self._marks[-1].time_s >= BLIND_MARK_S <= now.blind_s)
        ):
            self._marks.append(now)
        return evidence

    def _place(self, now: _Mark, before: _Mark, occupied: bool) -> Evidence:
        at_rest = occupied and now.glance.same_as(before.glance)
        now.travel_mm += 0 if at_rest else self.speed_mm_s * (now.time_s - before.time_s)
        # What came into view after the marks were made is only in the glance before.
        for mark in self._marks if before is self._marks[-1] else (*self._marks, before):
            expected_mm = now.travel_mm - mark.travel_mm
            in_range = abs(expected_mm) < MOST_SHIFT * self._motion.column_mm
            if in_range and (shift_mm := self._motion.shift_mm(mark.glance, now.glance, expected_mm)) is not None:
                now.travel_mm = mark.travel_mm + shift_mm
                return self._measured(now, mark, at_rest)
        self._recent.clear()
        if at_rest:
            self.speed_mm_s = 0
            return Evidence.MEASURED
        now.blind_s = before.blind_s + now.time_s - before.time_s
        return Evidence.NONE

    def _measured(self, now: _Mark, mark: _Mark, at_rest: bool) -> Evidence:
        guessed_mm_s, blind_s, recent = self.speed_mm_s, mark.blind_s, self._recent
        if not recent:
            recent.append((mark.time_s, mark.travel_mm))
        recent.append((now.time_s, now.travel_mm))
        while len(recent) > 2 and now.time_s - recent[1][0] >= SPEED_SPAN_S:
            recent.popleft()
        since_s, since_mm = recent[-2 if at_rest else 0]
        speed = (now.travel_mm - since_mm) / (now.time_s - since_s)
        self.speed_mm_s = speed if abs(speed) > STILL_MM_S else 0
        for each in self._marks:
            each.blind_s = 0
        wrong_mm = abs(speed - guessed_mm_s) * blind_s
        return Evidence.BROKEN if wrong_mm > MOST_GUESSED_WRONG_MM else Evidence.MEASURED
