"""The belt's travel as the picture shows it."""

import math
from collections import deque
from enum import Enum, auto

import cv2

from pickline.belt.keyframes import Keyframe, KeyframeMatcher, Match
from pickline.belt.motion import Comparison
from pickline.belt.standstill import VisibleBoxes, have_stayed
from pickline.belt.thumbnail import CHANGED_PIXELS, COLUMNS, ROWS, Thumbnail
from pickline.belt.window import Window
from pickline.camera.frame import Frame, Picture

SPEED_SPAN_S = 0.25
STILL_MM_S = 4.0
SPEED_NOISE_MM_S = 50.0
"""The two halves of that span may differ by this on a steady belt."""
MOST_GUESSED_WRONG_MM = 30.0
FIRST_SPEED_ERROR = 0.04
"""A speed that is measured on the first piece to come into view is no better than this."""
SLIVER_COLUMNS = 2
GRAIN_CHECK_EVERY_S = 0.4
"""Between checks that the grain which is being followed is the belt's own."""
CHANGED_PER_EDGE = 1.5
"""A shift of up to a column changes no more pixels than this, for each that lies on a plain edge."""
REPEAT_SHARE = 0.3
"""A picture that has changed by less than this share of the change between two readings has stood still."""


class Evidence(Enum):
    """What a reading's travel rests on."""

    GRAIN = auto()
    """The belt's own surface was followed all over the window. It is free of parallax."""
    PIECES = auto()
    """Something was followed, or was seen at rest. It may be taller than the belt, or not ride with it at all."""
    NONE = auto()
    """The travel was carried on at the last known speed."""
    BROKEN = auto()
    """The belt is measured again, at a speed which shows that the travel before was wrong."""


class VisualOdometer:
    """The travel and the speed that follow from the frames that it is given."""

    def __init__(self, window: Window, speed_mm_s: float | None) -> None:
        self._window = window
        self._warp = window.warp_to((COLUMNS, ROWS))
        self._matcher = KeyframeMatcher(window)
        self._match: Match | None = None
        """Of the latest reading."""
        self._measured: deque[tuple[float, float]] = deque()
        """The times and travels of the latest unbroken readings, which give the speed."""
        self._patterned: deque[bool] = deque(maxlen=5)
        self._at_rest_since: Thumbnail | None = None
        self._grain_checked_s = -math.inf
        self.travel_mm = 0.0
        self.speed_mm_s = speed_mm_s or 0.0
        """The caller may set this to a speed that it expects."""
        self.has_speed = speed_mm_s is not None

    @property
    def thumbnail(self) -> Thumbnail | None:
        """Of the latest reading."""
        return self._matcher.readings[-1].thumbnail if self._matcher.readings else None

    @property
    def present_mm_s(self) -> float:
        """The speed at the latest reading. `speed_mm_s` is a mean, which lags while the belt speeds up or brakes."""
        if len(self._measured) < 3 or self.speed_mm_s <= 0:
            return self.speed_mm_s
        first_s, first_mm = self._measured[0]
        middle_s, middle_mm = self._measured[len(self._measured) // 2]
        last_s, last_mm = self._measured[-1]
        early_mm_s = (middle_mm - first_mm) / (middle_s - first_s)
        late_mm_s = (last_mm - middle_mm) / (last_s - middle_s)
        if abs(late_mm_s - early_mm_s) < SPEED_NOISE_MM_S * self._window.tolerance_scale:
            return self.speed_mm_s
        return max(late_mm_s + (late_mm_s - early_mm_s) * (last_s - middle_s) / (last_s - first_s), 0)

    @property
    def follows_pattern(self) -> bool:
        """Whether the latest reading matched at several shifts, as ribs and evenly spaced pieces do."""
        return self._match is not None and self._match.peak.ambiguous

    @property
    def follows_ribs(self) -> bool:
        """Whether a pattern has been followed of late. A reading may happen to match at one rib alone."""
        return self.follows_pattern or sum(self._patterned) >= 2

    @property
    def follows_surface(self) -> bool:
        """Whether the latest reading went by a pattern or by grain, which may be the belt's own."""
        return self._match is not None and (self._match.peak.ambiguous or self._match.peak.on_grain)

    @property
    def needs_next_frame(self) -> bool:
        """Whether one rib may have passed for another, which two frames in a row show best."""
        return self._matcher.disputed

    def update(self, frame: Frame, visible: VisibleBoxes | None) -> Evidence:
        now = Keyframe(self._thumbnail_of(frame.picture), frame.time_s, self.travel_mm)
        evidence = self._place(now, visible) if self._matcher.readings else Evidence.NONE
        self._matcher.add(now, self._match)
        self._patterned.append(self.follows_pattern)
        self.travel_mm = now.travel_mm
        return evidence

    def start_afresh(self, speed_mm_s: float | None) -> None:
        """Forgets the pictures before the latest, from which the belt has gone an unknown way."""
        self._matcher.forget_all_but_latest()
        self._match = None
        self._measured.clear()
        self.speed_mm_s = speed_mm_s or 0.0
        self.has_speed = speed_mm_s is not None

    def has_moved_on(self, frame: Frame) -> bool:
        """Whether a picture that looks much like that of the latest reading shows the belt further on after all."""
        if len(self._matcher.readings) < 2:
            return False
        *_, before, latest = self._matcher.readings
        now = self._thumbnail_of(frame.picture)
        if now.distance_to(latest.thumbnail) > REPEAT_SHARE * latest.thumbnail.distance_to(before.thumbnail):
            return True
        expected = self.speed_mm_s * (frame.time_s - latest.time_s) / self._window.length_mm * COLUMNS
        return Comparison(latest.thumbnail, now, grain_only=True).grain_at(expected) is not None

    def goes_on_from_rest(self) -> bool:
        """Whether the latest picture is the one before it, moved by next to nothing, as when a belt starts.

        A match alone does not show that: ribs, or other pieces of the same size, match at some small shift too.
        """
        if len(self._matcher.readings) < 2 or self.follows_pattern:
            return False
        *_, before, latest = self._matcher.readings
        changed = cv2.countNonZero(latest.thumbnail.changes_from(before.thumbnail))
        return changed <= CHANGED_PIXELS + CHANGED_PER_EDGE * cv2.countNonZero(before.thumbnail.plain)

    def _thumbnail_of(self, picture: Picture) -> Thumbnail:
        return Thumbnail(self._warp.grey(picture))

    def _place(self, now: Keyframe, visible: VisibleBoxes | None) -> Evidence:
        """Gives `now` its travel."""
        before = self._matcher.readings[-1]
        at_rest = self._find_match(now, before, visible)
        if self._match:
            evidence = self._adopt(self._match, now, at_rest)
        elif at_rest:
            self._measured = deque([(now.time_s, now.travel_mm)])
            self.speed_mm_s = 0
            evidence = Evidence.PIECES
        else:
            self._measured.clear()
            now.blind_s = before.blind_s + now.time_s - before.time_s
            return Evidence.NONE
        self.has_speed = True
        for each in self._matcher.known:
            each.blind_s = 0
        return evidence

    def _find_match(self, now: Keyframe, before: Keyframe, visible: VisibleBoxes | None) -> bool:
        """Gives `now` the travel that is expected, and seeks a match. True if the pieces show the belt at rest."""
        matcher = self._matcher
        now.travel_mm += self.speed_mm_s * (now.time_s - before.time_s)
        match = matcher.grain_as_expected(now) if self._match and self._match.peak.on_grain else None
        at_rest = self._at_rest(now, None if match else visible)
        if at_rest and matcher.moves_behind_ribs(now):
            at_rest = False
            self._at_rest_since = None
        if at_rest:
            now.travel_mm = before.travel_mm
        if not match:
            recent = [before, matcher.far_enough_back(now, self.speed_mm_s)] if visible else [before]
            match = matcher.search(now, recent, at_rest, following=bool(self._measured and self.speed_mm_s))
        self._match = match if at_rest else matcher.checked(match, now, self.has_speed, visible is not None)
        return at_rest

    def _at_rest(self, now: Keyframe, visible: VisibleBoxes | None) -> bool:
        since = self._at_rest_since
        self._at_rest_since = None
        if visible is None:
            return False
        # Going by the reading at which the rest began lets a creeping belt's changes add up.
        earlier = since or self._matcher.far_enough_back(now, self.speed_mm_s).thumbnail
        if not have_stayed(visible.boxes_mm, self._window, now.thumbnail, earlier):
            return False
        # Evenly spaced pieces look unchanged, too, when the belt has moved by their spacing.
        if self.speed_mm_s:
            frame_before = self._thumbnail_of(visible.frame_before)
            if not have_stayed(visible.boxes_mm, self._window, now.thumbnail, frame_before):
                return False
        self._at_rest_since = earlier
        return True

    def _adopt(self, match: Match, now: Keyframe, at_rest: bool) -> Evidence:
        if match.overturns:
            self._measured.clear()
        now.travel_mm = match.travel_mm
        guessed_right = self._measure_speed(now, match.keyframe, at_rest)
        if not guessed_right or (match.overturns and self.has_speed):
            return Evidence.BROKEN
        if not match.peak.on_grain:
            self._grain_checked_s = -math.inf
        elif now.time_s - self._grain_checked_s >= GRAIN_CHECK_EVERY_S and match.on_the_belts_grain:
            self._grain_checked_s = now.time_s
        return Evidence.GRAIN if now.time_s - self._grain_checked_s < GRAIN_CHECK_EVERY_S else Evidence.PIECES

    def _measure_speed(self, now: Keyframe, keyframe: Keyframe, at_rest: bool) -> bool:
        """False if the speed shows that the travel was guessed wrong while the belt could not be seen."""
        speed = (now.travel_mm - keyframe.travel_mm) / (now.time_s - keyframe.time_s)
        guess_error_mm = (speed - self.speed_mm_s) * keyframe.blind_s
        if not self.has_speed:
            # Nothing has been seen until now, so the belt is taken to have run at this speed from the start.
            for each in {*self._matcher.known, now}:
                each.travel_mm += guess_error_mm
            guess_error_mm = 0
        measured = self._measured
        if not measured:
            # After a rest the keyframe is old, and a mean since then would hide the start.
            known = [each for each in self._matcher.readings if not each.blind_s and each.time_s > keyframe.time_s]
            since = known[-1] if known and not self.speed_mm_s else keyframe
            measured.append((since.time_s, since.travel_mm))
        measured.append((now.time_s, now.travel_mm))
        while len(measured) > 2 and now.time_s - measured[1][0] >= SPEED_SPAN_S:
            measured.popleft()
        since_s, since_mm = measured[-2 if at_rest else 0]
        speed = (now.travel_mm - since_mm) / (now.time_s - since_s)
        scale = self._window.tolerance_scale
        self.speed_mm_s = speed if abs(speed) > STILL_MM_S * scale else 0
        # The first sliver of a piece may be placed a column or two off.
        sliver_mm_s = SLIVER_COLUMNS * self._window.length_mm / COLUMNS / (now.time_s - keyframe.time_s)
        unsure_mm_s = max(FIRST_SPEED_ERROR * abs(speed), sliver_mm_s if keyframe.blind_s > SPEED_SPAN_S else 0)
        return abs(guess_error_mm) <= MOST_GUESSED_WRONG_MM * scale + unsure_mm_s * keyframe.blind_s
