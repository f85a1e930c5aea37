"""The belt's travel as the picture shows it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import cv2

from pickline.arrays import Box
from pickline.belt.motion import CHANGED_PIXELS, COLUMNS, MOST_SHIFT, NEAR, ROWS, VERY_NEAR, Comparison, Peak, Thumbnail
from pickline.belt.window import Window
from pickline.camera.frame import Frame, Picture

KEYFRAME_SPACING = 1 / 8
"""Of the window. Measuring from a mark well behind keeps errors from adding up frame by frame."""
BLIND_KEYFRAME_S = 0.5
SPEED_SPAN_S = 0.25
STILL_MM_S = 4.0
MOST_GUESSED_WRONG_MM = 30.0
FIRST_SPEED_ERROR = 0.04
"""A speed that is measured on the first piece to come into view is no better than this."""
SLOWER, FASTER = 0.015, 0.06
"""By how much the picture may differ from the true travel. Parallax makes tall pieces seem faster, never slower."""


def unexplained_mm(excess_mm: float, travel_mm: float) -> float:
    """What is left of the picture's excess over a travel, once its usual error is allowed for."""
    least, most = sorted((-SLOWER * travel_mm, FASTER * travel_mm))
    return excess_mm - min(max(excess_mm, least), most)


class Evidence(Enum):
    GRAIN = auto()
    """The belt's own surface was followed, which is free of parallax."""
    MEASURED = auto()
    NONE = auto()
    """The travel was carried on at the last known speed."""
    BROKEN = auto()
    """The belt is measured again, at a speed which shows that the guess before it was wrong."""


@dataclass(slots=True, eq=False)
class Keyframe:
    thumbnail: Thumbnail
    time_s: float
    travel_mm: float
    blind_s: float = 0
    """For how long the travel had been guessed when the mark was made."""


@dataclass(frozen=True, slots=True)
class VisibleBoxes:
    """The pieces in view. If they stay where they are, the belt is at rest, however featureless it is."""

    boxes_mm: Sequence[Box]
    frame_before: Picture


class VisualOdometer:
    def __init__(self, window: Window, speed_mm_s: float | None) -> None:
        self._warp, self._column_mm = window.warp_to((COLUMNS, ROWS)), window.length_mm / COLUMNS
        self._scale = window.tolerance_scale
        self._spacing_mm = KEYFRAME_SPACING * window.length_mm
        self._per_mm = COLUMNS / window.length_mm, ROWS / window.width_mm
        self._at_rest_since: Thumbnail | None = None
        self._keyframes: deque[Keyframe] = deque(maxlen=2)
        self._latest: Keyframe | None = None
        self._on_grain = False
        self._recent: deque[tuple[float, float]] = deque()
        self.travel_mm, self.speed_mm_s = 0.0, speed_mm_s or 0.0
        self.has_speed = speed_mm_s is not None

    @property
    def thumbnail(self) -> Thumbnail | None:
        """Of the latest reading."""
        return self._latest.thumbnail if self._latest else None

    def update(self, frame: Frame, visible: VisibleBoxes | None) -> Evidence:
        now = Keyframe(Thumbnail(self._warp.grey(frame.picture)), frame.time_s, self.travel_mm)
        before, self._latest = self._latest, now
        evidence = Evidence.NONE
        if before:
            evidence = self._run_on(now, before) or self._place(now, before, self._at_rest(now, before, visible))
        self._on_grain = evidence is Evidence.GRAIN
        self.travel_mm = now.travel_mm
        if (
            not self._keyframes
            or abs(now.travel_mm - self._keyframes[-1].travel_mm) >= self._spacing_mm
            or min(now.blind_s, now.time_s - self._keyframes[-1].time_s) >= BLIND_KEYFRAME_S
        ):
            self._keyframes.append(now)
        return evidence

    def _run_on(self, now: Keyframe, before: Keyframe) -> Evidence | None:
        """The usual case, and the quickest: the grain has moved just as expected, and too far for a belt at rest."""
        step_mm, keyframe = self.speed_mm_s * (now.time_s - before.time_s), self._keyframes[0]
        if not self._on_grain or step_mm < NEAR * self._column_mm:
            return None
        expected = (now.travel_mm + step_mm - keyframe.travel_mm) / self._column_mm
        peak = Comparison(keyframe.thumbnail, now.thumbnail, grain_only=True).near(expected, following=False)
        if not peak or abs(peak.shift - expected) > VERY_NEAR:
            return None
        now.travel_mm, self._at_rest_since = keyframe.travel_mm + peak.shift * self._column_mm, None
        self._measure_speed(now, keyframe, at_rest=False)
        return Evidence.GRAIN

    def _at_rest(self, now: Keyframe, before: Keyframe, visible: VisibleBoxes | None) -> bool:
        # Going by the glance at which the rest began lets a creeping belt's changes add up.
        earlier, self._at_rest_since = self._at_rest_since or before.thumbnail, None
        if visible is None or not self._stayed(visible, now.thumbnail, earlier):
            return False
        # Evenly spaced pieces look unchanged, too, when the belt has moved by their spacing.
        if self.speed_mm_s and not self._stayed(
            visible, now.thumbnail, Thumbnail(self._warp.grey(visible.frame_before))
        ):
            return False
        self._at_rest_since = earlier
        return True

    def _stayed(self, visible: VisibleBoxes, thumbnail: Thumbnail, earlier: Thumbnail) -> bool:
        """Nothing has moved, or, for a hand over the belt, at least two of the pieces and most of them have not."""
        changes, (along, across) = thumbnail.changes_from(earlier), self._per_mm
        places = [
            (
                slice(max(int(y0 * across - 1), 0), max(int(y1 * across + 2), 0)),
                slice(max(int(x0 * along - 1), 0), max(int(x1 * along + 2), 0)),
            )
            for x0, y0, x1, y1 in visible.boxes_mm
        ]
        stayed = sum(1 for place in places if not cv2.countNonZero(changes[place]) and thumbnail.plain[place].any())
        return cv2.countNonZero(changes) <= CHANGED_PIXELS or stayed >= max(2, len(places) / 2 + 0.5)

    def _place(self, now: Keyframe, before: Keyframe, at_rest: bool) -> Evidence:
        now.travel_mm += 0 if at_rest else self.speed_mm_s * (now.time_s - before.time_s)
        if found := self._search(now, before, at_rest):
            keyframe, peak = found
            now.travel_mm = keyframe.travel_mm + peak.shift * self._column_mm
            fits = self._measure_speed(now, keyframe, at_rest)
            evidence = (Evidence.GRAIN if peak.on_grain else Evidence.MEASURED) if fits else Evidence.BROKEN
        elif at_rest:
            self._recent.clear()
            self.speed_mm_s, evidence = 0, Evidence.MEASURED
        else:
            self._recent.clear()
            now.blind_s = before.blind_s + now.time_s - before.time_s
            return Evidence.NONE
        self.has_speed = True
        for keyframe in self._keyframes:
            keyframe.blind_s = 0
        return evidence

    def _search(self, now: Keyframe, before: Keyframe, at_rest: bool) -> tuple[Keyframe, Peak] | None:
        """A mark, and the shift from it.

        Pieces come and go between a mark and now, and one may pass for another. So marks only confirm and
        refine a travel that is expected: at the last speed, as the glance before shows it, or at rest.
        """
        pairs = {
            keyframe: Comparison(keyframe.thumbnail, now.thumbnail, at_rest) for keyframe in (*self._keyframes, before)
        }

        def confirmed(travel_mm: float, following: bool) -> tuple[Keyframe, Peak] | None:
            for keyframe, pair in pairs.items():
                if peak := pair.near((travel_mm - keyframe.travel_mm) / self._column_mm, following):
                    return keyframe, peak
            return None

        expected = (now.travel_mm - before.travel_mm) / self._column_mm
        if (found := confirmed(now.travel_mm, following=bool(self._recent and self.speed_mm_s))) or abs(
            expected
        ) >= MOST_SHIFT:
            return found
        peak = pairs[before].anywhere(expected)
        return confirmed(before.travel_mm + (peak.shift if peak else 0) * self._column_mm, following=False)

    def _measure_speed(self, now: Keyframe, keyframe: Keyframe, at_rest: bool) -> bool:
        """False if the speed shows that the travel was guessed wrong while the belt could not be seen."""
        speed = (now.travel_mm - keyframe.travel_mm) / (now.time_s - keyframe.time_s)
        guess_error_mm = (speed - self.speed_mm_s) * keyframe.blind_s
        if not self.has_speed:
            # Nothing has been seen until now, so the belt is taken to have run at this speed from the start.
            for each in {*self._keyframes, keyframe, now}:
                each.travel_mm += guess_error_mm
            guess_error_mm = 0
        recent = self._recent
        recent.extend((each.time_s, each.travel_mm) for each in ((now,) if recent else (keyframe, now)))
        while len(recent) > 2 and now.time_s - recent[1][0] >= SPEED_SPAN_S:
            recent.popleft()
        since_s, since_mm = recent[-2 if at_rest else 0]
        speed = (now.travel_mm - since_mm) / (now.time_s - since_s)
        self.speed_mm_s = speed if abs(speed) > STILL_MM_S * self._scale else 0
        allowed_mm = MOST_GUESSED_WRONG_MM * self._scale + FIRST_SPEED_ERROR * abs(speed) * keyframe.blind_s
        return abs(guess_error_mm) <= allowed_mm
