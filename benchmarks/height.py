"""Heights and volumes on the twin, with the shipped models and a camera at 1.2 m. All figures are simulated.

    python -m benchmarks.height [METRES [SEED]]

The pieces are upright prisms, 10 to 200 mm tall. With PICKLINE_DATA set, real pieces are tried as their tops too.
"""

import os
import sys
from pathlib import Path

import cv2
import numpy as np

from pickline.bench.stopwatch import Stopwatch
from pickline.datasets.formats.read import read_dataset
from pickline.twin.artefacts import Artefacts
from pickline.twin.cargo import real_pieces
from pickline.twin.scenario import Scenario
from tests.support.solids import measured, plain, solids, textured


def report(title: str, scenario: Scenario) -> None:
    watch = Stopwatch()
    found = measured(scenario, watch)
    solid = [each for each in found if each.piece.height_source == "measured"]
    print(f"{title}: {len(scenario.truth.pieces)} pieces, {len(found)} found, {len(solid)} measured")
    if not solid:
        return
    tops = [abs(each.piece.height_mm - each.true.height_mm) for each in solid]
    grasps = [abs(each.piece.grasp_height_mm - each.true.height_mm) for each in solid]
    volumes = [abs(each.piece.volume_mm3 / each.true_volume_mm3 - 1) for each in solid]
    print(
        f"  top p95 {np.percentile(tops, 95):.1f} mm, worst {max(tops):.1f}; grasp p95 {np.percentile(grasps, 95):.1f}"
    )
    places = [each.place_error_mm for each in solid]
    print(f"  volume {np.mean(volumes):.1%} off on average; place p95 {np.percentile(places, 95):.1f} mm")
    print(f"  {1000 * np.median(watch.stages['height']):.2f} ms a match, {len(watch.stages['height'])} matches")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    metres = float(sys.argv[1]) if sys.argv[1:] else 50
    seed = int(sys.argv[2]) if sys.argv[2:] else 1
    report("textured", solids(textured, metres, seed))
    report("textured, through x264", solids(textured, metres, seed, artefacts=Artefacts(crf=23)))
    report("plain", solids(plain, metres, seed))
    if data := os.environ.get("PICKLINE_DATA"):
        report("real tops", solids(real_pieces(read_dataset(Path(data, "cyprus-belt"), "valid"), 1), metres, seed))
