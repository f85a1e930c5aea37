"""Several lines on one device, in real time: their late picks, their CPU and their memory.

    python -m benchmarks.many_lines $PICKLINE_DATA/cyprus-belt runs/many-lines [--lines 8]

Each line is a `pickline run` of its own, with its journal, its feed, and an arm on Mosquitto that is quick enough for
every piece. All play one 720p H.264 clip at 15 fps: the uncut `valid` photos, on a simulated belt at 1 m/s.
Each line is started once the one before it is ready. The first run draws the clip.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import tomlkit

from pickline.cli.common import print_rows
from pickline.datasets.formats.read import read_dataset
from pickline.twin.camera import Camera, Optics
from pickline.twin.cargo import photo_belt
from pickline.twin.clip import save_clip, truth_file
from pickline.twin.scenario import Scenario
from pickline.twin.simulation import taking_everything
from pickline.twin.truth import Drive, Truth
from tests.support.peers import Client, mosquitto

SIZE = 1280, 720
FPS = 15
SPEED_MM_S = 1000
BELT_PX = 240, 752
REACH_MM = 1000, 1600
LEAD_MS = 200


@dataclass
class RunningLine:
    """One daemon, and the most that it has used."""

    name: str
    process: psutil.Popen
    events: Path
    ready_s: float
    cpu_at_ready_s: float
    share_of_a_core: float = 0
    peak_mb: float = 0
    own_mb: float = 0
    """With the pages that it shares with the other lines divided among them: the kernel's PSS."""

    def measure(self) -> None:
        with suppress(psutil.Error, OSError, IndexError):
            status = Path(f"/proc/{self.process.pid}/status").read_text()
            self.peak_mb = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6
            cpu_s = sum(self.process.cpu_times()[:2]) - self.cpu_at_ready_s
            self.share_of_a_core = cpu_s / (time.monotonic() - self.ready_s)


def clip_in(folder: Path, data: Path) -> Path:
    video = folder / "720p.mp4"
    if not truth_file(video).exists():
        cargo = photo_belt(read_dataset(data, "valid").photos, BELT_PX, 1)
        truth = Truth(drive=Drive.steady(SPEED_MM_S), pieces=cargo.pieces)
        scenario = Scenario(truth, Camera(cargo, truth, Optics(SIZE, FPS)), cargo.width_mm)
        config = taking_everything(scenario.config(str(video), set_speed=True))
        save_clip(scenario, scenario.pictures(REACH_MM[1]), video, config)
    return video


def start_line(name: str, video: Path, port: int, folder: Path) -> RunningLine:
    url = f"mqtt://127.0.0.1:{port}"
    arm = {"name": "arm", "url": url, "reach_mm": REACH_MM, "cycle_s": 0.001, "lead_ms": LEAD_MS}
    config = tomlkit.parse(video.with_suffix(".toml").read_text()).unwrap()
    config |= {"name": name, "state_dir": str(folder / name), "picker": [arm | {"reports_outcomes": False}]}
    file = folder / f"{name}.toml"
    file.write_text(tomlkit.dumps(config))
    events = folder / f"{name}.jsonl"
    command = [sys.executable, "-m", "pickline", "run", file, "--events", events]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    next(line for line in process.stderr if " is ready" in line)
    return RunningLine(name, process, events, time.monotonic(), sum(process.cpu_times()[:2]))


def row_of(line: RunningLine, robot: Client) -> tuple[object, ...]:
    """A pick is late if the daemon dropped it for that, or if it reached the robot within the lead time."""
    events = list(map(json.loads, line.events.read_text().splitlines()))
    pieces = sum(event["event"] == "piece" for event in events)
    skipped = Counter(event["reason"] for event in events if event.get("result") == "skipped")
    unix_at_zero_s = time.time() - time.monotonic()
    spare_ms = [
        json.loads(message.payload)["due_unix_ms"] - LEAD_MS - (message.timestamp + unix_at_zero_s) * 1000
        for message in robot.heard
        if message.topic.startswith(f"pickline/{line.name}/")
    ]
    late = sum(each < 0 for each in spare_ms) + skipped.pop("late", 0) + skipped.pop("moment missed", 0)
    usage = f"{line.share_of_a_core:.0%}", round(line.peak_mb), round(line.own_mb)
    return line.name, pieces, len(spare_ms), late, round(min(spare_ms)), *usage, dict(skipped)


def main(data: Path, folder: Path, lines: int) -> None:
    video = clip_in(folder.resolve(), data)
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(mosquitto(Path(scratch))) as broker,
        closing(Client(broker.port, "pickline/+/picker/+/pick")) as robot,
    ):
        running = [start_line(f"line{number + 1}", video, broker.port, Path(scratch)) for number in range(lines)]
        time.sleep(5)
        for line in running:
            line.own_mb = line.process.memory_full_info().pss / 1e6
        while alive := [line for line in running if line.process.poll() is None]:
            for line in alive:
                line.measure()
            time.sleep(1)
        rows = [row_of(line, robot) for line in running]
    print(f"The clip has {len(Truth.model_validate_json(truth_file(video).read_bytes()).pieces)} pieces.")
    header = "line", "pieces", "picks", "late", "least to spare, ms", "of a core", "peak MB", "PSS MB", "skipped"
    print_rows([header, *rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lines", type=int, default=8)
    main(**vars(parser.parse_args()))
