"""Picks against the truth, on simulated belts and cameras that make the travel hard to follow.

    python -m benchmarks.travel [PATTERN]

The pieces are painted blocks 25 mm tall, and the arm is at 1,200 mm. PATTERN chooses cases by their names.
"""

import re
import sys
from dataclasses import dataclass, field

import cv2

from pickline.cli.common import print_rows
from pickline.twin.artefacts import Artefacts, Flicker
from pickline.twin.truth import Drive, TruePiece
from tests.support.hard_cameras import HardPainter, pick_from, scattered_blocks
from tests.support.painted import block

ARM_MM, MOST_ERROR_MM = 1200, 15
GRID = [block(-385 + 105 * row, 60 + 100 * lane) for row in range(27) for lane in range(3)]


@dataclass(frozen=True)
class HardBelt:
    """A belt, its camera, and what the line is told of its speed."""

    speed_mm_s: float = 900
    set_speed: bool = False
    encoder_factor: float | None = None
    wear: float = 1
    ribs_mm: float | None = None
    artefacts: Artefacts | None = None
    pieces: list[TruePiece] = field(default_factory=lambda: scattered_blocks(2400, height_mm=25))


CASES = {
    "ribs 30 mm apart at 1200 mm/s": HardBelt(1200, ribs_mm=30),
    "ribs 40 mm apart at 1500 mm/s": HardBelt(1500, ribs_mm=40),
    "ribs 60 mm apart at 1200 mm/s": HardBelt(1200, ribs_mm=60),
    "ribs 30 mm apart on a smooth belt": HardBelt(1200, wear=0, ribs_mm=30),
    "flat pieces on a 105 mm grid": HardBelt(1050, pieces=GRID),
    "the same on a smooth belt, set speed": HardBelt(1050, set_speed=True, wear=0, pieces=GRID),
    "flicker of 25%": HardBelt(artefacts=Artefacts(flicker=Flicker(sideways=True))),
    "x264, smooth, pieces 1.1 m apart, set speed": HardBelt(
        set_speed=True, wear=0, artefacts=Artefacts(crf=23), pieces=scattered_blocks(4000, 1100, 25)
    ),
    "25 fps sent as 30": HardBelt(artefacts=Artefacts(sensor_fps=25)),
    "25 fps sent as 30, set speed": HardBelt(set_speed=True, artefacts=Artefacts(sensor_fps=25)),
    "25 fps sent as 30, encoder": HardBelt(encoder_factor=1, artefacts=Artefacts(sensor_fps=25)),
    "an encoder that counts 5% short": HardBelt(encoder_factor=0.95),
}


def row_of(name: str, case: HardBelt) -> tuple[object, ...]:
    painter = HardPainter(Drive.steady(case.speed_mm_s), case.pieces, case.wear, case.ribs_mm)
    result = pick_from(
        painter,
        seconds=(case.pieces[-1].belt_mm + ARM_MM) / case.speed_mm_s,
        artefacts=case.artefacts,
        arm_mm=ARM_MM,
        encoder=case.encoder_factor and (lambda travel_mm: travel_mm * case.encoder_factor),
        speed_mm_s=case.speed_mm_s if case.set_speed else None,
    )
    off = sum(error_mm > MOST_ERROR_MM for error_mm in result.errors_mm)
    return name, len(case.pieces), len(result.errors_mm), off, f"{result.worst_mm:.1f}"


if __name__ == "__main__":
    cv2.setNumThreads(1)
    pattern = sys.argv[1] if len(sys.argv) > 1 else ""
    rows = [row_of(name, case) for name, case in CASES.items() if re.search(pattern, name)]
    print_rows([("case", "pieces", "picks", f"over {MOST_ERROR_MM} mm off", "worst, mm"), *rows])
