"""The share of picks that land on their piece, through each link, judged against the truth. All is simulated.

    python -m benchmarks.pickers [tcp | opcua | gcode | marlin | modbus | serial | mqtt]...

The whole daemon runs in real time, in a process of its own, on a painted belt of 30 mm blocks at a set 400 mm/s.
A grasp counts if it is 3 mm or more inside its block. A gantry must also stay on the block while it grips.
"""

import sys
import tempfile
import time
from pathlib import Path

from pickline.twin.stand_ins import FIRMWARES, StandIns
from tests.support.painted import WIDTH
from tests.support.rig import Rig

SECONDS = 150
SPEED_MM_S = 400
BLOCK_MM = 30
FIRST_MM = 900
GANTRIES = 4
"""One takes a piece every two seconds or so."""


def measure(link: str, folder: Path) -> str:
    with Rig(folder, drive=((0, SPEED_MM_S),), size_mm=BLOCK_MM, fps=15) as rig:
        rig.config["belt"]["speed_mm_s"] = SPEED_MM_S
        stand_ins = StandIns(rig, rig.config["name"], [1], WIDTH, rig.truth, rig.scene.now_s)
        pickers = []
        start_mm = FIRST_MM
        for number in range(GANTRIES if link in FIRMWARES else 1):
            arm, picker = stand_ins.add(link, f"arm{number}", start_mm)
            rig.config["picker"].append(arm.model_dump(mode="json", exclude_defaults=True))
            pickers.append(picker)
            start_mm = arm.reach_mm[1]
        rig.start()
        time.sleep(SECONDS)
        status = rig.stop()
    taken = [grasp for picker in pickers for grasp in picker.grasps]
    tries = len(taken) + sum(picker.misses for picker in pickers)
    twice = len(taken) - len({grasp.piece for grasp in taken})
    return f"{len(taken)} of {tries} on their piece, {twice} twice; given back untouched: {status['returned']}"


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ("tcp", "opcua", "gcode", "marlin"):
        with tempfile.TemporaryDirectory() as name:
            print(f"{chosen}: {measure(chosen, Path(name))}", flush=True)
