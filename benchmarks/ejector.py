"""How near its target an ejector with a 15 ms valve acts, with the real AVR binary in simavr.

    python -m benchmarks.ejector

The whole daemon runs, on a painted belt with a detector that goes by colour, and takes the belt's position from
the controller. The error is from the piece's true front edge to the row, when the air arrives.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from tests.support.board import build
from tests.support.rig import Rig

RAMPS = {"over 20 s": 20, "over 1.8 s (1 m/s²)": 1.8}
SECONDS = 40


def errors_mm(ramp_s: float) -> tuple[list[float], dict[str, int]]:
    """The belt goes from 0.2 to 2 m/s and back, again and again."""
    drive = [(0, 200), *((3 + leg * ramp_s, 2000 if leg % 2 else 200) for leg in range(int(SECONDS / ramp_s) + 1))]
    with tempfile.TemporaryDirectory() as name:
        built = build(Path(name))
        with Rig(Path(name), drive=drive, fps=60) as rig:
            rig.add_board(built, mm_per_count=0.25)
            rig.start()
            time.sleep(SECONDS + 3)
            status = rig.audit()
            return [abs(error_mm) for _, error_mm in rig.blasts()], status["states"] | status["skipped"]


if __name__ == "__main__":
    for title, ramp_s in RAMPS.items():
        errors, ends = errors_mm(ramp_s)
        median, p99, worst = np.percentile(errors, [50, 99, 100])
        print(f"ramps {title}: {len(errors)} pulses, median {median:.1f}, p99 {p99:.1f}, worst {worst:.1f} mm; {ends}")
