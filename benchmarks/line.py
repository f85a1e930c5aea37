"""pickline beside the peer, on a 1080p 30 fps clip of the real `valid` photos at 0.6 m/s.

    python benchmarks/line.py $PICKLINE_DATA/cyprus-belt runs/peer

Train the peer first with `train_peer.py`, and keep the machine otherwise idle. The clip shows other
people's photos, so it is kept in the peer's folder and out of the repository.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from pickline.cli.common import print_rows
from pickline.twin.clip import truth_file
from pickline.twin.score import score
from pickline.twin.simulation import reports_in
from pickline.twin.truth import Truth

PICKLINE = [sys.executable, "-m", "pickline"]
STARTS = 5


def result_of(*command: object) -> dict[str, Any]:
    return json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)


def run_daemon(video: Path) -> dict[str, Any]:
    """`pickline run` as a user starts it: the time until it is ready, its peak memory, and its score."""
    with tempfile.NamedTemporaryFile("r") as events:
        command = [*PICKLINE, "run", video.with_suffix(".toml"), "--events", events.name]
        started_s, peak_mb = time.monotonic(), 0.0
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as daemon:
            next(line for line in daemon.stderr if " is ready" in line)
            ready_s = time.monotonic() - started_s
            while daemon.status() != psutil.STATUS_ZOMBIE:
                peak_mb = max(peak_mb, daemon.memory_info().rss / 1e6)
                time.sleep(0.02)
        truth = Truth.model_validate_json(truth_file(video).read_bytes())
        return {
            "ready_s": ready_s,
            "peak_mb": peak_mb,
            "score": asdict(score(truth, reports_in(map(json.loads, events)))),
        }


def row(name: str, latency: dict[str, float], cpu_s: float, counts: dict[str, Any]) -> tuple[object, ...]:
    shares = (f"{counts[key]} ({counts[key] / counts['pieces']:.1%})" for key in ("found", "named_right", "ghosts"))
    return name, latency["median_ms"], latency["p99_ms"], cpu_s, *shares, counts["doubled"], counts["error_p95_mm"]


def main(data: Path, peer: Path) -> None:
    video = peer / "clip/valid.mp4"
    if not truth_file(video).exists():
        clip = ["--photos", data, "--belt-px", 240, 752, "--size", "1920x1080", "--speed", 600, "--video", video]
        result_of(*PICKLINE, "simulate", *clip, "--json")
    config = video.with_suffix(".toml")
    peers = {
        mode: result_of(sys.executable, Path(__file__).with_name("peer.py"), config, peer, mode)
        for mode in ("whole", "window")
    }
    own = result_of(*PICKLINE, "bench", config, "--no-peer", "--sustain", 0, "--json")
    runs = [run_daemon(video) for _ in range(STARTS)]
    print(json.dumps({"pickline": own, "runs": runs, "peers": peers}), file=sys.stderr)
    print(
        "{processor}, {cores} cores".format(**own["hardware"]), f"- {own['belt_m']} m of belt, {own['frames']} frames"
    )
    print_rows(
        [
            ("", "median ms", "p99 ms", "CPU s", "found", "named right", "ghosts", "doubled", "p95 mm"),
            row("pickline", own["frame_to_command"], own["cpu_s"], runs[0]["score"]),
            *(row(f"peer, {m}, {p['export']}", p["frame_to_tracks"], p["cpu_s"], p["score"]) for m, p in peers.items()),
        ]
    )
    faster = peers["window"]["frame_to_tracks"]["median_ms"] / own["frame_to_command"]["median_ms"]
    print(f"Frame to command: {faster:.2f}x faster than the peer on the same window")
    print(
        "CPU:",
        ", ".join(f"{each['cpu_s'] / own['cpu_s']:.1f}x less than on the {m} frame" for m, each in peers.items()),
    )
    print(
        "Grasp point on {grasp_on_piece} of {found}; angle right for {angle_right} of {elongated}".format(
            **runs[0]["score"]
        )
    )
    print(f"Around the model: {own['around_the_model']['median_ms']} ms a look")
    ready_s, peak_mb = [run["ready_s"] for run in runs], max(run["peak_mb"] for run in runs)
    print(f"Ready in {statistics.median(ready_s):.2f} s (slowest of {STARTS}: {max(ready_s):.2f})")
    print(f"Memory: {peak_mb:.0f} MB at the peak")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
