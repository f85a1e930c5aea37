"""From the planner's decision to a subscriber in another process, through Mosquitto on loopback.

    python -m benchmarks.link

The whole daemon runs, with its journal and its feed, on a painted belt of 200 pieces a second, all of them wanted.
"""

import gc
import json
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path
from unittest.mock import patch

import numpy as np

from pickline.config.schema import Config
from pickline.daemon.start import start
from pickline.vision.input_size import window_size
from pickline.vision.line_models import Models
from tests.support.painted import BELT, ColourDetector, LivePainting, Scene
from tests.support.peers import Client, mosquitto

SECONDS = 30
PER_S = 200
SPEED_MM_S = 2000


def subscribe(port: int, pipe: Connection) -> None:
    """paho stamps each message with the monotonic clock as it is read."""
    gc.disable()  # it keeps every message, and its own collections would count as the daemon's delay
    with closing(Client(port, "pickline/bench/picker/row/pick")) as client:
        pipe.send("ready")
        pipe.recv()
        pipe.send({json.loads(message.payload)["id"]: message.timestamp for message in reversed(client.heard)})


def main(folder: Path) -> None:
    decided: dict[str, float] = {}
    planned_s = [0.0]
    writing = list[float]()

    def timer(stage: str, pieces: Sequence[str] = ()) -> None:
        if stage == "plan":
            planned_s[0] = time.monotonic()
        elif stage == "link":
            decided.setdefault(pieces[0], planned_s[0])
            writing.append(time.monotonic() - planned_s[0])

    with closing(mosquitto(folder)) as broker:
        pipe, far = multiprocessing.Pipe()
        multiprocessing.Process(target=subscribe, args=(broker.port, far)).start()
        pipe.recv()
        row = {"name": "row", "kind": "ejector", "url": f"mqtt://127.0.0.1:{broker.port}", "at_mm": 1200}
        config = Config(
            name="bench",
            armed=True,
            state_dir=str(folder),
            camera={"source": "painted"},
            belt=BELT | {"speed_mm_s": SPEED_MM_S},
            picker=[row | {"lanes": 7, "lead_ms": 15}],
            recipe={"*": {"bin": 1}},
        )
        camera = LivePainting(Scene(time.monotonic(), [(0, SPEED_MM_S)], SPEED_MM_S / PER_S, 32, 7, 60), str)
        models = Models(ColourDetector(), None, "colours", window_size(config.belt, ColourDetector.card))
        with patch("pickline.reloading.load_models", lambda _: models), start(config, camera, timer=timer) as daemon:
            threading.Timer(SECONDS, daemon.stopping.set).start()
            status = daemon.run()
        pipe.send("done")
        heard = pipe.recv()
    median, p99, worst = np.percentile([heard[key] - decided[key] for key in heard], [50, 99, 100]) * 1000
    rate = (len(heard) - 1) / (max(heard.values()) - min(heard.values()))
    print(f"{len(heard)} of {len(decided)} picks arrived, {rate:.0f} a second; skipped: {status['skipped']}")
    print(
        "decision to the bytes written: median {:.2f} ms, p99 {:.2f} ms".format(
            *np.percentile(writing, [50, 99]) * 1000
        )
    )
    print(f"decision to subscriber: median {median:.2f} ms, p99 {p99:.2f} ms, worst {worst:.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
