"""The belt's travel as the picture shows it."""

from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

from pickline.belt.motion import COLUMNS, ROWS, Comparison, Glance
from pickline.belt.window import Window
from pickline.camera.frame import Frame, Picture

MARK_SPACING = 1 / 8
"""Of the window. Measuring from a mark well behind keeps errors from adding up frame by frame."""
BLIND_MARK_S = 0.5
SPEED_SPAN_S = 0.25
STILL_MM_S = 4.0
MOST_GUESSED_WRONG_MM = 30.0
FIRST_SPEED_ERROR = 0.04
"""A speed that is measured on the first piece to come into view is no better than this."""


class Evidence(Enum):
    MEASURED = auto()
    NONE = auto()
    """The travel was carried on at the last known speed."""
    BROKEN = auto()
    """The belt is measured again, at a speed which shows that the guess before it was wrong."""


@dataclass(slots=True, eq=False)
class _Mark:
    glance: Glance
    time_s: float
    travel_mm: float
    blind_s: float = 0
    """For how long the travel had been guessed when the mark was made."""


class Gauge:
    def __init__(self, window: Window, speed_mm_s: float | None) -> None:
        self._warp, self._column_mm = window.warp_to((COLUMNS, ROWS)), window.length_mm / COLUMNS
        self._spacing_mm = MARK_SPACING * window.length_mm
        self._marks: deque[_Mark] = deque(maxlen=2)
        self._latest: _Mark | None = None
        self._recent: deque[tuple[float, float]] = deque()
        self.travel_mm, self.speed_mm_s = 0.0, speed_mm_s or 0.0
        self.has_speed = speed_mm_s is not None

    def update(self, frame: Frame, previous: Picture | None) -> Evidence:
        """`previous`, the frame before's picture, is given only while pieces are in view.

        A picture without change then means a belt at rest, however featureless the belt is.
        """
        now = _Mark(Glance(self._warp.grey(frame.picture)), frame.time_s, self.travel_mm)
        before, self._latest = self._latest, now
        evidence = self._place(now, before, self._at_rest(now, before, previous)) if before else Evidence.NONE
        self.travel_mm = now.travel_mm
        if (
            not self._marks
            or abs(now.travel_mm - self._marks[-1].travel_mm) >= self._spacing_mm
            or min(now.blind_s, now.time_s - self._marks[-1].time_s) >= BLIND_MARK_S
        ):
            self._marks.append(now)
        return evidence

    def _at_rest(self, now: _Mark, before: _Mark, previous: Picture | None) -> bool:
        if previous is None or not now.glance.same_as(before.glance):
            return False
        # Evenly spaced pieces look unchanged, too, when the belt has moved by their spacing.
        return not self.speed_mm_s or now.glance.same_as(Glance(self._warp.grey(previous)))

    def _place(self, now: _Mark, before: _Mark, at_rest: bool) -> Evidence:
        now.travel_mm += 0 if at_rest else self.speed_mm_s * (now.time_s - before.time_s)
        if found := self._search(now, before):
            mark, now.travel_mm = found
            evidence = self._measured(now, mark, at_rest)
        elif at_rest:
            self._recent.clear()
            self.speed_mm_s, evidence = 0, Evidence.MEASURED
        else:
            self._recent.clear()
            now.blind_s = before.blind_s + now.time_s - before.time_s
            return Evidence.NONE
        self.has_speed = True
        for mark in self._marks:
            mark.blind_s = 0
        return evidence

    def _search(self, now: _Mark, before: _Mark) -> tuple[_Mark, float] | None:
        """The travel, and the mark that it was measured from.

        Pieces come and go between a mark and now, and one may pass for another. So marks only confirm and
        refine a travel that is expected: at the last speed, as the glance before shows it, or at rest.
        """
        pairs = {mark: Comparison(mark.glance, now.glance) for mark in (*self._marks, before)}

        def confirmed(travel_mm: float, following: bool) -> tuple[_Mark, float] | None:
            for mark, pair in pairs.items():
                if (shift := pair.shift_near((travel_mm - mark.travel_mm) / self._column_mm, following)) is not None:
                    return mark, mark.travel_mm + shift * self._column_mm
            return None

        if found := confirmed(now.travel_mm, following=bool(self._recent)):
            return found
        shift = pairs[before].shift_anywhere((now.travel_mm - before.travel_mm) / self._column_mm)
        return confirmed(before.travel_mm + (shift or 0) * self._column_mm, following=False)

    def _measured(self, now: _Mark, mark: _Mark, at_rest: bool) -> Evidence:
        speed = (now.travel_mm - mark.travel_mm) / (now.time_s - mark.time_s)
        guess_error_mm = (speed - self.speed_mm_s) * mark.blind_s
        if not self.has_speed:
            # Nothing has been seen until now, so the belt is taken to have run at this speed from the start.
            for each in {*self._marks, mark, now}:
                each.travel_mm += guess_error_mm
            guess_error_mm = 0
        recent = self._recent
        recent.extend((each.time_s, each.travel_mm) for each in ((now,) if recent else (mark, now)))
        while len(recent) > 2 and now.time_s - recent[1][0] >= SPEED_SPAN_S:
            recent.popleft()
        since_s, since_mm = recent[-2 if at_rest else 0]
        speed = (now.travel_mm - since_mm) / (now.time_s - since_s)
        self.speed_mm_s = speed if abs(speed) > STILL_MM_S else 0
        allowed_mm = MOST_GUESSED_WRONG_MM + FIRST_SPEED_ERROR * abs(speed) * mark.blind_s
        return Evidence.BROKEN if abs(guess_error_mm) > allowed_mm else Evidence.MEASURED
