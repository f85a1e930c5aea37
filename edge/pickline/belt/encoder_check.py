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
PATTERN_READINGS, RIB_ERROR = 10, 0.0075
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

    @property
    def length_mm(self) -> float:
        return max(abs(self.seen_mm), abs(self.counted_mm))

    @property
    def error(self) -> float:
        """The picture's excess, as a share."""
        return (self.seen_mm - self.counted_mm) / self.length_mm if self.length_mm else 0

    @property
    def unexplained(self) -> float:
        """The part of `error` that is more than the picture's own."""
        return unexplained_mm(self.seen_mm - self.counted_mm, self.counted_mm, self.faster) / self.length_mm

    @property
    def is_gross(self) -> bool:
        return abs(self.unexplained) > GROSS_ERROR

    def __add__(self, other: "ComparedTravel") -> "ComparedTravel":
        return ComparedTravel(
            self.seen_mm + other.seen_mm,
            self.counted_mm + other.counted_mm,
            max(self.faster, other.faster),
            self.on_grain and other.on_grain,
        )


class EncoderCheck:
    """The verdict on an encoder, from the latest window's length of travel that both it and the picture gave."""

    def __init__(self, window: Window) -> None:
        self._segment_mm = window.length_mm / SEGMENTS
        self._scale = window.tolerance_scale
        self._segments: deque[ComparedTravel] = deque(maxlen=SEGMENTS)
        self._unfinished = ComparedTravel()
        self._slip_mm = 0.0
        self._patterned: deque[bool] = deque(maxlen=PATTERN_READINGS)
        self.follows_ribs = False
        """Whether a pattern has kept just the encoder's pace for a whole window. It is then as good as the grain."""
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
        self._take(ComparedTravel(seen_mm, counted_mm, USUAL_ERROR), elapsed_s, followed)

    def note_pattern(self, patterned: bool) -> None:
        """Takes whether a reading matched at several shifts."""
        self._patterned.append(patterned)
        if sum(self._patterned) <= PATTERN_READINGS / 2:
            self.follows_ribs = False
        elif not self.follows_ribs and len(self._segments) == SEGMENTS:
            self.follows_ribs = abs(sum(self._segments, ComparedTravel()).error) < RIB_ERROR

    def take_pieces(self, seen_mm: float, counted_mm: float, elapsed_s: float, parallax: float, count: int) -> None:
        """Several pieces are believed at once, if the picture has agreed with the encoder across the whole window."""
        proven = len(self._segments) == SEGMENTS and not any(each.unexplained for each in self._segments)
        self._take(ComparedTravel(seen_mm, counted_mm, parallax, on_grain=False), elapsed_s, proven and count > 1)

    def _take(self, step: ComparedTravel, elapsed_s: float, sound: bool) -> None:
        if self.verdict is Verdict.TRUSTED and self._slips(step, elapsed_s, sound):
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

    def _slips(self, step: ComparedTravel, elapsed_s: float, sound: bool) -> bool:
        excess_mm = self._slip_mm + step.seen_mm - step.counted_mm
        self._slip_mm = unexplained_mm(excess_mm, step.counted_mm, step.faster) if sound else 0
        speed_mm_s = min(abs(step.seen_mm), abs(step.counted_mm)) / elapsed_s
        return abs(self._slip_mm) > MOST_SLIP_MM * self._scale + TIMING_S * speed_mm_s

    def _judge(self) -> None:
        for count in (GROSS, ON_GRAIN, SEGMENTS):
            latest = list(self._segments)[-count:]
            if len(latest) == count and _contradict(latest):
                self._decide(Verdict.OVERRULED, sum(latest, ComparedTravel()))
                return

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


def _contradict(segments: list[ComparedTravel]) -> bool:
    """Whether these segments, which follow one another, are enough to overrule the encoder."""
    unexplained = [each.unexplained for each in segments]
    if min(unexplained) <= 0 <= max(unexplained):
        return False
    if len(segments) >= ON_GRAIN and all(each.on_grain for each in segments):
        return True
    errors = [each.error for each in segments]
    alike = max(errors) - min(errors) < min(map(abs, unexplained))
    # An encoder that is dead or reversed also stops the looks, so pieces that go by are not given a whole window.
    dead = all(each.is_gross and each.seen_mm > max(each.counted_mm, 0) for each in segments)
    return alike and (len(segments) == SEGMENTS or dead)
