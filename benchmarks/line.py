"""pickline beside the peer: speed and counting on a base case and five variations.

    python benchmarks/line.py $PICKLINE_DATA/cyprus-belt runs/peer [--cases base wide] [--alone]

Train the peer first with `train_peer.py`, and keep the machine otherwise idle. The first run draws the clips and
exports the peer. The clips show other people's photos, so they are kept in the peer's folder and out of the repository.
"""

import argparse
import itertools
import json
import math
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
import psutil

from pickline.arrays import Image, Size
from pickline.bench.bench import bench
from pickline.cli.common import print_rows
from pickline.daemon.config_file import load_config
from pickline.datasets.formats.read import read_dataset
from pickline.geometry import bounds, project, scaling, shifting, turning, warp
from pickline.twin.camera import Camera, Optics, SensorNoise
from pickline.twin.cargo import photo_belt
from pickline.twin.clip import save_clip, truth_file
from pickline.twin.scenario import Scenario, ScenarioSettings
from pickline.twin.score import score
from pickline.twin.simulation import reports_in, taking_everything
from pickline.twin.truth import Drive, Truth

Result = dict[str, Any]

BELT_PX = 240, 752
SHORT_PHOTOS, SHORT_MM = 10, 6400
USUAL, FAST = (600, 30), (3000, 60)
"""mm/s, and frames a second."""
STARTS, PEER_EXPORTS = 5, 2


@dataclass(frozen=True)
class Case:
    """Uncut `valid` photos end to end or, with `per_metre`, pieces cut from them and scattered on a drawn belt."""

    size: Size = (1920, 1080)
    turn_deg: float = 0
    per_metre: float | None = None
    width_mm: int = 512


CASES = {
    "base": Case(),
    "4k": Case(size=(3840, 2160)),
    "wide": Case(per_metre=42, width_mm=1200),
    "diagonal": Case(turn_deg=30),
    "crowded": Case(per_metre=100),
    "empty": Case(per_metre=0),
}


def clip_of(name: str, pace: tuple[int, int], data: Path, folder: Path) -> Path:
    """Drawn once. Only the base case at the usual pace has all the photos."""
    case, whole = CASES[name], (name, pace) == ("base", USUAL)
    video = folder / ("valid.mp4" if whole else f"{name}-{pace[0]}.mp4")
    if truth_file(video).exists():
        return video
    print(f"Drawing {video}", file=sys.stderr)
    video.unlink(missing_ok=True)
    # A turned picture gets its noise afterwards, as turning would smooth it.
    optics = Optics(case.size, pace[1], noise=0 if case.turn_deg else Optics().noise)
    if case.per_metre is None:
        cargo = photo_belt(read_dataset(data, "valid").photos[: None if whole else SHORT_PHOTOS], BELT_PX, 1)
        truth = Truth(drive=Drive.steady(pace[0]), pieces=cargo.pieces)
        scenario = Scenario(truth, Camera(cargo, truth, optics), cargo.width_mm)
    else:
        settings = ScenarioSettings(
            SHORT_MM / pace[0], pace[0], width_mm=case.width_mm, per_metre=case.per_metre, pieces=data
        )
        scenario = Scenario.of(settings, optics)
    config = taking_everything(scenario.config(video.name, set_speed=True)) | {"armed": False}
    pictures = scenario.pictures(0 if scenario.truth.pieces else SHORT_MM)
    save_clip(scenario, turned(pictures, config["belt"], case) if case.turn_deg else pictures, video, config)
    return video


def turned(pictures: Iterator[tuple[float, Image]], belt: Result, case: Case) -> Iterator[tuple[float, Image]]:
    """As a camera sees them that is turned, and just far enough away for the window. Moves the belt's corners."""
    middle, corners = np.divide(case.size, 2), np.array(belt["corners_px"])
    matrix = turning(math.radians(case.turn_deg)) @ shifting(*-middle)
    zoom = (middle[1] - 1) / bounds(project(matrix, corners))[3]
    matrix = shifting(*middle) @ scaling(zoom, zoom) @ matrix
    belt["corners_px"], noise = project(matrix, corners).round(2).tolist(), SensorNoise(case.size, Optics().noise, 0)
    return ((time_s, noise.added_to(warp(picture, matrix, case.size, 26))) for time_s, picture in pictures)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run_pickline(video: Path, one_core: bool = False) -> Result:
    if one_core:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    events: list[Result] = []
    result = bench(load_config(video.with_suffix(".toml")), 0, [events.append])
    truth = Truth.model_validate_json(truth_file(video).read_bytes())
    return result | {"score": asdict(score(truth, reports_in(events)))}


def decoding_alone_s(video: Path) -> float:
    with av.open(video) as container:
        container.streams.video[0].codec_context.thread_count = 1
        started_s = time.process_time()
        for _ in container.decode(video=0):
            pass
        return time.process_time() - started_s


def run_peer(video: Path, folder: Path, mode: str, exports: list[str], one_core: bool) -> Result:
    """On one core, the peer's runtime starts one thread."""
    command = [sys.executable, Path(__file__).with_name("peer.py"), video.with_suffix(".toml"), folder, mode, *exports]
    pinned = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))] if one_core else []
    return json.loads(subprocess.run([*pinned, *command], stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])


def start_up(video: Path) -> tuple[float, float]:
    """`pickline run` as a user starts it: the seconds until it is ready, and its peak memory in MB."""
    command = [sys.executable, "-m", "pickline", "run", video.with_suffix(".toml")]
    started_s, peak_mb = time.monotonic(), 0.0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as daemon:
        next(line for line in daemon.stderr if " is ready" in line)
        ready_s = time.monotonic() - started_s
        while daemon.status() != psutil.STATUS_ZOMBIE:
            # The kernel's own high-water mark, which covers the loading too.
            marks = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())
            peak_mb = max([peak_mb, *(int(kib) * 1024 / 1e6 for kib in marks)])
            time.sleep(0.02)
    return ready_s, peak_mb


def errors(counts: Result) -> int:
    return counts["pieces"] - counts["found"] + counts["doubled"] + counts["ghosts"]


def print_case(name: str, case: Result) -> None:
    def row(who: str, latency: Result, run: Result) -> tuple[object, ...]:
        counts = (run["score"][key] for key in ("found", "named_right", "doubled", "ghosts", "error_p95_mm"))
        return who, latency["median_ms"], latency["p99_ms"], run["cpu_s"], *counts

    own, kind = case["pickline"], "uncut photos" if CASES[name].per_metre is None else "composed"
    print(f"\n{name} ({kind}): {own['score']['pieces']} pieces, {own['belt_m']} m, {own['frames']} frames")
    print_rows(
        [
            ("", "median ms", "p99 ms", "CPU s", "found", "named right", "doubled", "ghosts", "p95 mm"),
            row("pickline", own["frame_to_command"], own),
            *(row(f"peer, {p['setup']}, {p['export']}", p["frame_to_tracks"], p) for p in case["peers"]),
        ]
    )
    grasps = "Grasp point on {grasp_on_piece} of {found}; angle right for {angle_right} of {elongated}"
    print(grasps.format(**own["score"]))
    print("Stages:", ", ".join("{} {count} x {median_ms}".format(n, **each) for n, each in own["stages"].items()), "ms")


def measures(case: Result) -> dict[tuple[str, str], str]:
    """By the measure's name and its target. The peer has its better figure: with one thread, or its default."""
    own, fast, peers, rows = case["pickline"], case["fast"], case["peers"], {}
    if peers:
        for key in ("median", "p99"):
            ours = own["frame_to_command"][f"{key}_ms"]
            theirs = min(peer["frame_to_tracks"][f"{key}_ms"] for peer in peers if peer["mode"] == "window")
            rows[f"frame to command, {key}", "2.5x faster"] = f"{theirs / ours:.1f}x" if ours else "no pick"
        for mode, target in (("whole", "20x less"), ("window", "")):
            theirs = min(peer["cpu_s"] for peer in peers if peer["mode"] == mode)
            rows[f"CPU for raw frames, peer on the {mode}", target] = f"{theirs / own['cpu_s']:.1f}x"
    total_s = own["cpu_s"] + own["decoding_cpu_s"]
    rows["CPU for H.264, over decoding alone", "at most 1.25x"] = f"{total_s / case['decoding_alone_s']:.2f}x"
    counts = errors(own["score"]), *([min(errors(peer["score"]) for peer in peers)] if peers else [])
    rows["missed, doubled and ghosts : the better peer's", "at most 1:5"] = " : ".join(map(str, counts))
    clip_s = fast["frames"] / FAST[1]
    rows["3 m/s at 60 fps: share of one core", "under 100%"] = f"{fast['cpu_s'] / clip_s:.0%}"
    rows["the same, with decoding", "under 100%"] = f"{(fast['cpu_s'] + fast['decoding_cpu_s']) / clip_s:.0%}"
    rows["the same, errors in pieces", ""] = f"{errors(fast['score'])} in {fast['score']['pieces']}"
    return rows


def main(data: Path, peer: Path, cases: list[str], alone: bool) -> None:
    clips = {name: [clip_of(name, pace, data, peer / "clip") for pace in (USUAL, FAST)] for name in cases}
    results: dict[str, Result] = {}
    setups = [] if alone else list(itertools.product(("whole", "window"), (False, True)))
    exports: dict[tuple[str, bool], list[str]] = {setup: [] for setup in setups}
    for name, (usual, fast) in clips.items():
        peers = []
        for mode, one_core in setups:
            run = run_peer(usual, peer, mode, exports[mode, one_core], one_core)
            peers.append(run | {"mode": mode, "setup": f"{mode}, {'one thread' if one_core else 'default threads'}"})
            # The first case tries all the peer's exports, and the others try the fastest of those.
            exports[mode, one_core] = sorted(run["trials_ms"], key=run["trials_ms"].get)[:PEER_EXPORTS]
        results[name] = {
            "peers": peers,
            "pickline": apart(run_pickline, usual),
            "decoding_alone_s": decoding_alone_s(usual),
            "fast": apart(run_pickline, fast, True),
        }
        print_case(name, results[name])
    ready_s, peak_mb = zip(*(start_up(clips[cases[0]][1]) for _ in range(STARTS)), strict=True)
    print(json.dumps(results), file=sys.stderr)
    print("\n{processor}, {cores} cores".format(**results[cases[0]]["pickline"]["hardware"]))
    columns = [measures(case) for case in results.values()]
    print_rows([("measure", "target", *cases), *((*key, *(each[key] for each in columns)) for key in columns[0])])
    print(f"Ready in {statistics.median(ready_s):.2f} s (slowest of {STARTS}: {max(ready_s):.2f})")
    print(f"Memory: {max(peak_mb):.0f} MB at the peak")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer", type=lambda folder: Path(folder).resolve())
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--alone", action="store_true", help="without the peer")
    main(**vars(parser.parse_args()))
