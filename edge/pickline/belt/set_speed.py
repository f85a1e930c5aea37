"""A belt's set speed, checked against the picture."""

from pickline.belt.parallax import unexplained_mm

MOST_SLIP_MM = 8.0
TRIM_OVER_MM, TRIM_PAST, MOST_TRIM = 250.0, 0.004, 0.06
"""A set speed that the belt's grain shows to be a little off, over this distance, is trimmed to it."""


class SetSpeed:
    """The speed from the config, with its trim and with how far the picture has strayed from it."""

    def __init__(self, mm_s: float, tolerance_scale: float) -> None:
        self.configured_mm_s = mm_s
        self.mm_s = mm_s
        """As trimmed."""
        self._scale = tolerance_scale
        self._slip_mm = 0.0
        self._on_grain_mm = 0.0
        self._on_grain_s = 0.0

    def agrees_with(self, seen_mm_s: float, parallax: float) -> bool:
        return not unexplained_mm(seen_mm_s - self.mm_s, self.mm_s, parallax)

    def slip_mm(self, seen_mm: float, elapsed_s: float, parallax: float) -> float:
        """Takes a reading. 0, or how far the picture is ahead once that is too far to go on by the set speed."""
        set_mm = self.mm_s * elapsed_s
        slip_mm = unexplained_mm(self._slip_mm + seen_mm - set_mm, set_mm, parallax)
        too_far = abs(slip_mm) > MOST_SLIP_MM * self._scale
        self._slip_mm = 0 if too_far else slip_mm
        return slip_mm if too_far else 0

    def trim(self, seen_mm: float, elapsed_s: float, grain_mm_s: float | None) -> None:
        """Takes a reading. `grain_mm_s` is its speed, if it followed the belt's grain."""
        if grain_mm_s is None or abs(grain_mm_s / self.configured_mm_s - 1) > MOST_TRIM:
            self._on_grain_mm = self._on_grain_s = 0
            return
        self._on_grain_mm += seen_mm
        self._on_grain_s += elapsed_s
        if self._on_grain_mm >= TRIM_OVER_MM * self._scale:
            speed_mm_s = self._on_grain_mm / self._on_grain_s
            is_off = abs(speed_mm_s / self.configured_mm_s - 1) > TRIM_PAST
            self.mm_s = speed_mm_s if is_off else self.configured_mm_s
            self._on_grain_mm = self._on_grain_s = 0
