"""100,000 pieces at 200 a second, in real time, while faults strike at random.

    python -m benchmarks.soak_live [PIECES]

The whole daemon runs in its own process, with its journal and its feed, on a painted belt with a detector that goes
by colour. Brick goes to a row on Mosquitto, tile to an arm on Modbus and then that row, and concrete to the real
firmware in simavr, which also counts the encoder. The pickers act on the truth, and the counts below are theirs.
While the simulator is behind real time its cable is cut, so on a busy machine many more pieces are skipped.
"""

import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import psutil

from pickline.twin.broker import free_port
from pickline_bridge.plc import ModbusPickerEnd
from tests.support.board import build
from tests.support.peers import Server, mosquitto, pickline
from tests.support.rig import Rig

PER_S, SPEED_MM_S, BETWEEN_FAULTS_S = 200, 2000, 8
Act = Callable[[], object]


def faults_of(rig: Rig, broker: Server) -> dict[str, tuple[Act, Act]]:
    """How each begins, and how it ends."""
    board = rig.board

    def signalling(process: Callable[[], psutil.Popen]) -> tuple[Act, Act]:
        return lambda: process().send_signal(signal.SIGSTOP), lambda: process().send_signal(signal.SIGCONT)

    def plug_in() -> None:
        board.port.plug_in()
        board.power_on(deaf_s=2)

    def release() -> None:
        board.stop_input(False)
        time.sleep(0.5)
        pickline("arm", rig.file, check=True)

    camera = {
        f"camera {fault}": (lambda fault=fault: rig.camera_fault(fault), lambda: rig.camera_fault(""))
        for fault in ("silent", "frozen", "dark", "covered")
    }
    return camera | {
        "broker killed": (broker.close, broker.start),
        "broker frozen": signalling(lambda: broker.process),
        "daemon frozen": signalling(lambda: rig.process),
        "controller rebooted": (board.power_off, board.power_on),
        "controller unplugged": (board.close, plug_in),
        "stop input": (lambda: board.stop_input(True), release),
        "model stalled": (lambda: rig.process.send_signal(signal.SIGUSR1), int),
        "clock stepped": (lambda: rig.step_clock(-3600), lambda: rig.step_clock(0)),
    }


def main(folder: Path, pieces: int) -> None:
    built, rng, struck, memory = build(folder), random.Random(0), Counter[str](), list[float]()
    scene = {"drive": [(0, SPEED_MM_S)], "spacing_mm": SPEED_MM_S / PER_S, "size_mm": 32, "tracks": 7, "fps": 60}
    with closing(mosquitto(folder)) as broker, Rig(folder, **scene) as rig:
        rig.add_board(built)
        rig.config["picker"][0]["bin"] = 2
        rig.add_picker(f"modbus://127.0.0.1:{(port := free_port())}", ModbusPickerEnd(port), reach_mm=[1300, 1800])
        rig.add_picker(f"mqtt://127.0.0.1:{broker.port}", lanes=7, at_mm=2400, bin=1)
        rig.config["recipe"] = {"brick": {"bin": 1}, "concrete": {"bin": 2}, "tile": {"bin": 1, "value": 5}}
        rig.start(events=False)
        time.sleep(5)
        faults, daemon = faults_of(rig, broker), psutil.Process(rig.process.pid)
        while rig.journal("SELECT max(number) FROM pieces", check=False)[0][0] < pieces:
            name = rng.choice(list(faults))
            struck[name] += 1
            faults[name][0]()
            time.sleep(rng.uniform(0.1, 3))
            faults[name][1]()
            time.sleep(rng.uniform(0.3, 1.7) * BETWEEN_FAULTS_S)
            memory.append(daemon.memory_info().rss / 1e6)
        status, blasts = rig.stop(), rig.blasts()
        taken = [grasp.piece for each in rig.pickers for grasp in each.grasps] + [index for index, _ in blasts]
        astray = sum(each.misses for each in rig.pickers) + sum(abs(error_mm) > 16 for _, error_mm in blasts)
        journal = dict(rig.journal("SELECT state, count(*) FROM pieces GROUP BY state"))
    settled = memory[len(memory) // 10 :]
    print(f"{struck.total()} faults: {dict(struck)}")
    print(
        f"{status['pieces']} pieces: {status['states']}\nskipped: {status['skipped']}\nreturned: {status['returned']}"
    )
    print(f"taken {len(taken)}, twice {len(taken) - len(set(taken))}, late or off the piece {astray}")
    print(f"the journal agrees: {journal == status['states']}")
    print(f"memory after the first tenth: {min(settled):.1f} to {max(settled):.1f} MB; at first {memory[0]:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 100_000)
