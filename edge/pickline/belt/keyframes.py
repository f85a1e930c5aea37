"""Finds where the belt is, by matching a thumbnail with earlier ones whose travel is known."""

import math
from collections import deque
from dataclasses import dataclass

from pickline.belt.motion import LEAST_SHIFT, MOST_SHIFT, NEAR, VERY_NEAR, Comparison, Peak
from pickline.belt.phase_correlation import possible_shifts
from pickline.belt.thumbnail import COLUMNS, Thumbnail
from pickline.belt.window import Window

KEYFRAME_SPACING = 1 / 8
"""Of the window. Measuring from a keyframe well behind keeps errors from adding up frame by frame."""
BLIND_KEYFRAME_S = 0.5
LOOK_BACK_S = 0.25
CHECK_EVERY_S = 0.4
"""Between checks that no rib has passed for the next, on a belt that runs as expected."""
SAME_SHIFT, SAME_SHARE = 1.5, 0.05
"""Shifts are the same within these columns and this share, which allows for parallax."""
RIBBED_FOR_S = 2.0
"""For so long after it matched at several shifts, a belt is taken to have ribs."""
TIE_SHARE, FORWARD_SHARE = 0.7, 0.5
USUAL_BRAKING_MM_S2 = 2000.0
SURPRISES, SAME_SPEED = 3, 0.15
"""A surprising speed is believed once so many readings in a row show it, to within this share. If phase correlation
shows it too, that counts as one."""


@dataclass(slots=True, eq=False)
class Keyframe:
    """A thumbnail, and where the belt was when it was taken."""

    thumbnail: Thumbnail
    time_s: float
    travel_mm: float
    blind_s: float = 0
    """For how long the travel had been guessed by then."""


@dataclass(frozen=True, slots=True)
class Match:
    """The shift from a keyframe to the present, and the travel that follows from it."""

    keyframe: Keyframe
    peak: Peak
    travel_mm: float
    comparison: Comparison | None = None
    overturns: bool = False
    """Whether it shows that the readings before took one rib for another."""

    @property
    def on_the_belts_grain(self) -> bool:
        return self.comparison is not None and self.comparison.is_the_belts_grain(self.peak)


class KeyframeMatcher:
    """The latest keyframes and readings. In each search, `now` holds the travel that is expected."""

    def __init__(self, window: Window) -> None:
        self._column_mm = window.length_mm / COLUMNS
        self._spacing_mm = KEYFRAME_SPACING * window.length_mm
        self._hardest_mm_s2 = USUAL_BRAKING_MM_S2 * window.tolerance_scale
        self._keyframes: deque[Keyframe] = deque(maxlen=2)
        self.readings: deque[Keyframe] = deque(maxlen=6)
        self._checked_s = -math.inf
        self._tied_s = -math.inf
        self._surprises_mm_s: list[float] = []
        self.disputed = False
        """Whether phase correlation spoke against the latest match. The next frame is to settle that."""

    @property
    def known(self) -> set[Keyframe]:
        return {*self._keyframes, *self.readings}

    def add(self, now: Keyframe, match: Match | None) -> None:
        """Takes a reading whose travel is settled."""
        self.readings.append(now)
        if match and match.overturns:
            self._keyframes.clear()
            self._keyframes.append(match.keyframe)
        if not self._keyframes or self._is_far_from(self._keyframes[-1], now):
            self._keyframes.append(now)

    def forget_all_but_latest(self) -> None:
        latest = self.readings[-1]
        self.readings.clear()
        self._keyframes.clear()
        self.add(latest, None)

    def moves_behind_ribs(self, now: Keyframe) -> bool:
        """Whether the belt has moved as expected, by a whole number of ribs, so that they seem to stand still."""
        expected = self._columns_from(self.readings[-1], now.travel_mm)
        if not self._is_ribbed(now.time_s) or expected < NEAR:
            return False
        return any(_same(shift, expected) for shift in possible_shifts(self.readings[-1].thumbnail, now.thumbnail))

    def far_enough_back(self, now: Keyframe, speed_mm_s: float) -> Keyframe:
        """The latest reading since which a belt at this speed has moved far enough for that to show."""
        for reading in reversed(self.readings):
            elapsed_s = now.time_s - reading.time_s
            if abs(speed_mm_s) * elapsed_s > (LEAST_SHIFT + 1) * self._column_mm or elapsed_s > LOOK_BACK_S:
                return reading
        return self.readings[0]

    def grain_as_expected(self, now: Keyframe) -> Match | None:
        """The usual case, and the quickest: the grain has moved just as expected, and too far for a belt at rest."""
        if self._columns_from(self.readings[-1], now.travel_mm) < NEAR:
            return None
        keyframe = self._by_preference(now)[0]
        expected = self._columns_from(keyframe, now.travel_mm)
        comparison = Comparison(keyframe.thumbnail, now.thumbnail, grain_only=True)
        peak = comparison.grain_at(expected)
        return self._match(keyframe, peak, comparison) if peak else None

    def search(self, now: Keyframe, recent: list[Keyframe], at_rest: bool, following: bool) -> Match | None:
        """Pieces come and go between a keyframe and now, and one may pass for another.

        So keyframes only confirm and refine a travel that is expected: at the last speed, as one of the `recent`
        readings shows it, or at rest.
        """
        keyframes = (*self._by_preference(now), *recent)
        pairs = {each: Comparison(each.thumbnail, now.thumbnail, at_rest) for each in keyframes}

        def confirmed(travel_mm: float, following: bool) -> Match | None:
            for keyframe, pair in pairs.items():
                peak = pair.near(self._columns_from(keyframe, travel_mm), following)
                if peak:
                    return self._match(keyframe, peak, pair)
            return None

        match = confirmed(now.travel_mm, following)
        if match or not self._overlaps_latest(now):
            return match
        for reading in recent:
            peak = pairs[reading].anywhere(self._columns_from(reading, now.travel_mm))
            if peak:
                return confirmed(reading.travel_mm + peak.shift * self._column_mm, following=False)
        return confirmed(self.readings[-1].travel_mm, following=False)

    def checked(self, match: Match | None, now: Keyframe, has_speed: bool, has_pieces: bool) -> Match | None:
        """The match after phase correlation has had its say, where that is needed.

        It is for a match that is one of several, as on ribs, for one that comes as a surprise, and for pieces or
        ribs that did not match at all.
        """
        surprises_mm_s = self._surprises_mm_s
        self._surprises_mm_s = []
        was_disputed = self.disputed
        self.disputed = False
        ribbed = self._is_ribbed(now.time_s)
        needed = self._needs_check(match, now, has_speed) if match else has_pieces or ribbed
        if not needed or not self._overlaps_latest(now):
            return match
        shifts = possible_shifts(self.readings[-1].thumbnail, now.thumbnail)
        if shifts:
            if ribbed and match is None:
                self._tied_s = now.time_s
            settled = self._settled(match, now, shifts, has_speed)
            # Over several frames, a grid of identical pieces can favour a shorter shift than the true one.
            if settled.overturns and has_speed and not was_disputed:
                self.disputed = True
                return match
            match = settled
            if match.overturns or not has_speed:
                return match
        if match is None or (has_speed and not self._is_surprise(match, now)):
            return match
        if match.peak.ambiguous and not shifts:
            return None
        return self._if_repeated(match, now, surprises_mm_s, SURPRISES - bool(shifts))

    def _if_repeated(self, match: Match, now: Keyframe, surprises_mm_s: list[float], needed: int) -> Match | None:
        """A surprising match, once it is the `needed`-th in a row to show its speed."""
        speed_mm_s = (match.travel_mm - match.keyframe.travel_mm) / (now.time_s - match.keyframe.time_s)
        alike = [each for each in surprises_mm_s if abs(each - speed_mm_s) <= SAME_SPEED * abs(speed_mm_s)]
        self._surprises_mm_s = [*alike, speed_mm_s]
        return match if len(self._surprises_mm_s) >= needed else None

    def _is_ribbed(self, time_s: float) -> bool:
        return time_s - self._tied_s < RIBBED_FOR_S

    def _overlaps_latest(self, now: Keyframe) -> bool:
        """Pictures that should hardly overlap can only match by one piece passing for another."""
        return abs(self._columns_from(self.readings[-1], now.travel_mm)) < MOST_SHIFT

    def _needs_check(self, match: Match, now: Keyframe, has_speed: bool) -> bool:
        if not has_speed:
            return match.peak.ambiguous
        if not match.peak.ambiguous:
            return self._is_surprise(match, now) and not match.on_the_belts_grain
        as_expected = abs(match.travel_mm - now.travel_mm) < VERY_NEAR * self._column_mm
        return not as_expected or now.time_s - self._checked_s >= CHECK_EVERY_S

    def _is_surprise(self, match: Match, now: Keyframe) -> bool:
        """Whether it is further from what was expected than braking or starting would explain."""
        elapsed_s = now.time_s - self.readings[-1].time_s
        # The speed that set the expectation is a mean, and lags behind the belt's.
        explained_mm = self._hardest_mm_s2 * elapsed_s * (min(elapsed_s, LOOK_BACK_S) + LOOK_BACK_S / 2)
        return abs(match.travel_mm - now.travel_mm) >= max(NEAR * self._column_mm, explained_mm)

    def _settled(self, match: Match | None, now: Keyframe, shifts: dict[float, float], has_speed: bool) -> Match:
        """`shifts` are those from the latest reading that phase correlation allows, with their shares."""
        before = self.readings[-1]
        expected = self._columns_from(before, now.travel_mm) if has_speed else 0
        # Belts run forward, so a shift that way needs less to tie with one that goes backward.
        least = TIE_SHARE if max(shifts, key=shifts.__getitem__) > 0 else FORWARD_SHARE
        tied = [shift for shift, share in shifts.items() if share >= least]
        # Until there is a speed every frame is read, so the shortest shift forward is then the likeliest.
        best = min(tied, key=lambda shift: (shift < 0, abs(shift - expected)))
        matched = self._columns_from(before, match.travel_mm) if match else math.inf
        if match and _same(best, matched):
            self._checked_s = now.time_s
            return match
        # A lesser share does not speak against a belt that runs on as expected, but the next reading asks again.
        as_expected = [shift for shift in shifts if has_speed and shift > 0 and _same(shift, expected)]
        if match and as_expected and _same(as_expected[0], matched):
            return match
        shift = as_expected[0] if as_expected else best
        on_ribs = match is not None and match.peak.ambiguous
        ran_as_expected = abs(matched - expected) < NEAR
        overturns = on_ribs and ran_as_expected and abs(shift - expected) > 2 * _tolerance(shift)
        peak = Peak(shift, share=1, sure=True, on_grain=False, ambiguous=on_ribs or len(shifts) > 1)
        return Match(before, peak, before.travel_mm + shift * self._column_mm, overturns=overturns)

    def _by_preference(self, now: Keyframe) -> list[Keyframe]:
        """Each keyframe is to be measured from the one before it, or two chains of them would drift apart."""
        latest_first = list(reversed(self._keyframes))
        far_enough = abs(now.travel_mm - latest_first[0].travel_mm) >= self._spacing_mm / 2
        return latest_first if far_enough else list(self._keyframes)

    def _is_far_from(self, keyframe: Keyframe, now: Keyframe) -> bool:
        if abs(now.travel_mm - keyframe.travel_mm) >= self._spacing_mm:
            return True
        return min(now.blind_s, now.time_s - keyframe.time_s) >= BLIND_KEYFRAME_S

    def _columns_from(self, keyframe: Keyframe, travel_mm: float) -> float:
        return (travel_mm - keyframe.travel_mm) / self._column_mm

    def _match(self, keyframe: Keyframe, peak: Peak, comparison: Comparison) -> Match:
        latest_s = self.readings[-1].time_s
        if peak.ambiguous:
            self._tied_s = latest_s
        if self._is_ribbed(latest_s) and abs(peak.shift) >= NEAR:
            peak = comparison.refined(peak)
        return Match(keyframe, peak, keyframe.travel_mm + peak.shift * self._column_mm, comparison)


def _tolerance(shift: float) -> float:
    return SAME_SHIFT + SAME_SHARE * abs(shift)


def _same(shift: float, other: float) -> bool:
    return abs(shift - other) <= _tolerance(shift)
