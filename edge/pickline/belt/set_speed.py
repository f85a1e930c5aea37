"""A belt's set speed, checked against the picture."""

import math
import statistics
from collections import deque

from pickline.belt.parallax import unexplained_mm

MOST_SLIP_MM, GROSS_SLIP_MM = 8.0, 20.0
FURTHER_SHARE = 0.005
TRIM_OVER_MM, TRIM_PAST, MOST_TRIM = 250.0, 0.004, 0.06
"""A set speed that the belt's grain shows to be a little off, over this distance, is trimmed to it."""
TRIM_BY = 3
"""So many of the latest such measurements count."""
GRAIN_READINGS, LEAST_GRAIN = 30, 0.8
"""The grain must have shown in this share of the latest readings. On a smooth belt, noise passes for it at times."""


class SetSpeed:
    """The speed from the config, with its trim and with how far the picture has strayed from it."""

    def __init__(self, mm_s: float, tolerance_scale: float) -> None:
        self.configured_mm_s = mm_s
        self.mm_s = mm_s
        """As trimmed."""
        self._scale = tolerance_scale
        self._slip_mm = 0.0
        self.in_question = False
        """Whether the latest reading slipped too far, and the next is to confirm that."""
        self._on_grain_mm = 0.0
        self._on_grain_s = 0.0
        self._showed_grain: deque[bool] = deque(maxlen=GRAIN_READINGS)
        self._measured_mm_s = deque([mm_s] * TRIM_BY, TRIM_BY)

    def agrees_with(self, seen_mm_s: float, parallax: float) -> bool:
        return not unexplained_mm(seen_mm_s - self.mm_s, self.mm_s, parallax)

    def slip_mm(self, seen_mm: float, elapsed_s: float, parallax: float, sure: bool) -> float:
        """Takes a reading. 0, or how far the picture is ahead once that is too far to go on by the set speed.

        A faint piece, or the sliver of one at the window's edge, can give one wrong reading. So unless the reading is
        `sure`, a small slip counts only if the next reading slips further.
        """
        set_mm = self.mm_s * elapsed_s
        before_mm = self._slip_mm
        slip_mm = unexplained_mm(before_mm + seen_mm - set_mm, set_mm, parallax)
        further = abs(slip_mm) > abs(before_mm) + FURTHER_SHARE * set_mm and slip_mm * before_mm > 0
        was_in_question = self.in_question
        too_far = abs(slip_mm) > MOST_SLIP_MM * self._scale
        gross = abs(slip_mm) > GROSS_SLIP_MM * self._scale
        confirmed = sure or (was_in_question and further)
        if gross or (too_far and confirmed):
            self.forget_slip()
            return slip_mm
        self.in_question = too_far
        self._slip_mm = slip_mm
        if too_far and was_in_question:
            # Half of the limit is kept, so that a slow drift soon comes into question again.
            self.in_question = False
            self._slip_mm = math.copysign(MOST_SLIP_MM * self._scale / 2, slip_mm)
        return 0

    def forget_slip(self) -> None:
        self._slip_mm = 0
        self.in_question = False

    def trim(self, seen_mm: float, elapsed_s: float, grain_mm_s: float | None) -> None:
        """Takes a reading. `grain_mm_s` is its speed, if it followed the belt's grain."""
        self._showed_grain.append(grain_mm_s is not None)
        has_grain = sum(self._showed_grain) >= LEAST_GRAIN * len(self._showed_grain)
        if grain_mm_s is None or not has_grain or abs(grain_mm_s / self.configured_mm_s - 1) > MOST_TRIM:
            self._on_grain_mm = self._on_grain_s = 0
            return
        self._on_grain_mm += seen_mm
        self._on_grain_s += elapsed_s
        if self._on_grain_mm >= TRIM_OVER_MM * self._scale:
            self._measured_mm_s.append(self._on_grain_mm / self._on_grain_s)
            self._on_grain_mm = self._on_grain_s = 0
            # The median, as one poor measurement must not set a trim that the grain may not show again to take back.
            speed_mm_s = statistics.median(self._measured_mm_s)
            is_off = abs(speed_mm_s / self.configured_mm_s - 1) > TRIM_PAST
            self.mm_s = speed_mm_s if is_off else self.configured_mm_s
