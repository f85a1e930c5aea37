"""Holds an encoder's count against the picture. Only sound evidence may overrule it.

The belt's own grain is sound. Pieces are not, as they may be tall, may roll, and change their pace under a lens that
distorts. They count only if they contradict the encoder all the way across the window, and all alike.
"""

import statistics
from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

from pickline.belt.parallax import USUAL_ERROR, unexplained_mm
from pickline.belt.window import Window

MOST_SLIP_MM, TIMING_S = 10.0, 0.03
"""By how much the two may part all at once: the first, and the belt's travel in the second."""
SEGMENTS = 8
"""To the window. The two are compared over each."""
ON_GRAIN, GROSS = 4, 3
"""So many segments in a row are enough where the grain was followed, and where the encoder seems dead."""
GROSS_ERROR = 0.75
MOST_CREEP_MM, JITTERS = 7.0, 8
"""Fewer segments will do if they are off by this much in all, and by so many times a segment's usual error."""
SURFACE_READINGS, SURFACE_ERROR = 10, 0.0075
TRIAL_MM = 400.0
"""An encoder that was overruled must agree over this distance before it counts again."""


class Verdict(Enum):
    """What the picture says of the encoder."""

    TRUSTED = auto()
    OVERRULED = auto()


@dataclass(frozen=True, slots=True)
class ComparedTravel:
    """A stretch of travel, as the picture showed it and as the encoder counted it."""

    seen_mm: float = 0
    counted_mm: float = 0
    faster: float = 0
    """The share by which the picture may seem too fast."""
    on_grain: bool = True
    seconds: float = 0

    @property
    def length_mm(self) -> float:
        return max(abs(self.seen_mm), abs(self.counted_mm))

    @property
    def excess_mm(self) -> float:
        return self.seen_mm - self.counted_mm

    @property
    def counted_mm_s(self) -> float:
        return self.counted_mm / self.seconds

    @property
    def error(self) -> float:
        """The picture's excess, as a share."""
        return self.excess_mm / self.length_mm if self.length_mm else 0

    @property
    def unexplained(self) -> float:
        """The part of `error` that is more than the picture's own."""
        return unexplained_mm(self.excess_mm, self.counted_mm, self.faster) / self.length_mm

    @property
    def is_gross(self) -> bool:
        return abs(self.unexplained) > GROSS_ERROR

    def __add__(self, other: "ComparedTravel") -> "ComparedTravel":
        return ComparedTravel(
            self.seen_mm + other.seen_mm,
            self.counted_mm + other.counted_mm,
            max(self.faster, other.faster),
            self.on_grain and other.on_grain,
            self.seconds + other.seconds,
        )


class EncoderCheck:
    """The verdict on an encoder, from the latest window's length of travel that both it and the picture gave."""

    def __init__(self, window: Window) -> None:
        self._segment_mm = window.length_mm / SEGMENTS
        self._scale = window.tolerance_scale
        self._segments: deque[ComparedTravel] = deque(maxlen=SEGMENTS)
        self._unfinished = ComparedTravel()
        self._slip_mm = 0.0
        self._on_surface: deque[bool] = deque(maxlen=SURFACE_READINGS)
        self.trusts_surface = False
        """Whether ribs or patches of grain have kept the encoder's pace for a whole window, and so are the belt's."""
        self._evidence = ComparedTravel()
        self.verdict = Verdict.TRUSTED

    @property
    def problem(self) -> str:
        return (
            f"The encoder disagrees with the picture: it counted {self._evidence.counted_mm:.0f} mm where the belt "
            f"moved {self._evidence.seen_mm:.0f}. Check its wheel and cable, the size and sign of "
            "encoder.mm_per_count, and belt.length_mm."
        )

    def take_grain(self, seen_mm: float, counted_mm: float, elapsed_s: float) -> None:
        """It is believed at once if it was being followed already. A large shadow can pass for it for a moment."""
        followed = bool(self._segments) and self._segments[-1].on_grain and not self._segments[-1].is_gross
        self._take(ComparedTravel(seen_mm, counted_mm, USUAL_ERROR, True, elapsed_s), followed)

    def note_surface(self, on_surface: bool) -> None:
        """Takes whether a reading went by ribs, or by grain that shows only here and there."""
        self._on_surface.append(on_surface)
        if sum(self._on_surface) <= SURFACE_READINGS / 2:
            self.trusts_surface = False
        elif not self.trusts_surface and len(self._segments) == SEGMENTS:
            self.trusts_surface = abs(sum(self._segments, ComparedTravel()).error) < SURFACE_ERROR

    def take_pieces(self, seen_mm: float, counted_mm: float, elapsed_s: float, parallax: float, count: int) -> None:
        """Several pieces are believed at once, if the picture has agreed with the encoder across the whole window."""
        proven = len(self._segments) == SEGMENTS and not any(each.unexplained for each in self._segments)
        self._take(ComparedTravel(seen_mm, counted_mm, parallax, False, elapsed_s), proven and count > 1)

    def _take(self, step: ComparedTravel, sound: bool) -> None:
        if self.verdict is Verdict.TRUSTED and self._slips(step, sound):
            self._decide(Verdict.OVERRULED, step)
            return
        self._unfinished += step
        if self._unfinished.length_mm < self._segment_mm:
            return
        self._segments.append(self._unfinished)
        self._unfinished = ComparedTravel()
        if self.verdict is Verdict.TRUSTED:
            self._judge()
        else:
            self._judge_again()

    def _slips(self, step: ComparedTravel, sound: bool) -> bool:
        excess_mm = self._slip_mm + step.excess_mm
        self._slip_mm = unexplained_mm(excess_mm, step.counted_mm, step.faster) if sound else 0
        speed_mm_s = min(abs(step.seen_mm), abs(step.counted_mm)) / step.seconds
        return abs(self._slip_mm) > MOST_SLIP_MM * self._scale + TIMING_S * speed_mm_s

    def _judge(self) -> None:
        segments = list(self._segments)
        for count in range(2, len(segments) + 1):
            latest = segments[-count:]
            if _all_one_way(latest) and (self._grain_contradicts(segments, count) or _pieces_contradict(latest)):
                self._decide(Verdict.OVERRULED, sum(latest, ComparedTravel()))
                return

    def _grain_contradicts(self, segments: list[ComparedTravel], count: int) -> bool:
        """Whether the last `count` segments are enough: half a window, or less once the encoder is off by a lot."""
        latest = segments[-count:]
        earlier = segments[:-count]
        if not all(each.on_grain for each in latest):
            return False
        excess_mm = abs(sum(each.excess_mm for each in latest))
        # An error in the camera's delay parts the two for as long as the speed changes.
        speeds = [each.counted_mm_s for each in segments[-count - 1 :]]
        excess_mm -= 2 * TIMING_S * (max(speeds) - min(speeds)) if earlier else 0
        if count >= ON_GRAIN:
            return excess_mm > USUAL_ERROR * sum(each.length_mm for each in latest)
        if len(earlier) < ON_GRAIN:
            return False
        jitter_mm = statistics.median(abs(each.excess_mm) for each in earlier)
        return excess_mm > max(MOST_CREEP_MM * self._scale, JITTERS * jitter_mm)

    def _judge_again(self) -> None:
        whole = sum(self._segments, ComparedTravel())
        if whole.length_mm >= TRIAL_MM * self._scale or len(self._segments) == SEGMENTS:
            agrees = not statistics.median(each.unexplained for each in self._segments)
            self._decide(Verdict.TRUSTED if agrees else Verdict.OVERRULED, whole)

    def _decide(self, verdict: Verdict, evidence: ComparedTravel) -> None:
        self.verdict = verdict
        self._evidence = evidence
        self._segments.clear()
        self._unfinished = ComparedTravel()
        self._slip_mm = 0


def _all_one_way(segments: list[ComparedTravel]) -> bool:
    """Jitter in the times goes to and fro, and a step in a clock is over within one segment."""
    unexplained = [each.unexplained for each in segments]
    return min(unexplained) > 0 or max(unexplained) < 0


def _pieces_contradict(segments: list[ComparedTravel]) -> bool:
    errors = [each.error for each in segments]
    alike = max(errors) - min(errors) < min(abs(each.unexplained) for each in segments)
    # An encoder that is dead or reversed also stops the looks, so pieces that go by are not given a whole window.
    dead = all(each.is_gross and each.seen_mm > max(each.counted_mm, 0) for each in segments)
    return alike and len(segments) >= (GROSS if dead else SEGMENTS)
