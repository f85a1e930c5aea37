"""Runs a line with a stopwatch on it."""

import logging
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from pickline.bench.machine import CpuMeter, hardware, peak_memory_mb, spread_ms
from pickline.bench.stopwatch import Stopwatch
from pickline.config.schema import Config
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from pickline.events.bus import Listener
from pickline.twin.broker import embedded_broker
from pickline.twin.simulation import FIRST_REACH_MM, taking_everything

log = logging.getLogger(__name__)

STAGES = ("belt", "warp", "model", "decode", "track", "pieces", "offer", "plan", "link")
LATER = ("name", "outline", "height")
"""Stages for which a command seldom waits, and which not every line has."""


def bench(config: Config, live_seconds: float, listeners: Sequence[Listener] = ()) -> dict[str, Any]:
    """A recording runs to its end at full speed. The config's pickers, encoder, feed and journal are left alone."""
    watch = Stopwatch()
    times = list[float]()
    with embedded_broker() as url, closing(open_source(config.camera, decoder_threads=1)) as source:
        started_s = time.monotonic()
        with start(with_stand_in(config, url), source, listeners, timer=watch.timer) as daemon:
            meter = CpuMeter()
            ready_s = time.monotonic()
            with suppress(EOFError):
                while not source.live or time.monotonic() < ready_s + live_seconds:
                    with meter.decoding():
                        frame = daemon.next_frame()
                    if frame:
                        times.append(frame.time_s)
                    # The first frame waited while the models loaded, and a pick may go out between two frames.
                    watch.begin(max(frame.decoded_s, ready_s) if frame else time.monotonic())
                    daemon.step(frame)
            cpu_s = meter.working_s()
            status = daemon.status()
            travel_mm = status["total_travel_mm"]
            stages = {name: list(each) for name, each in watch.stages.items()}
            daemon.dispatcher.take(daemon.line.finish(), daemon.line.run_id)
    around = (stages.get(name, []) for name in ("warp", "decode"))
    return {
        "hardware": hardware(),
        "model": status["model"],
        "picture": list(source.size),
        **{name: status[name] for name in ("frames", "looks", "pieces")},
        "belt_m": round(travel_mm / 1000, 2),
        "stages": {name: spread_ms(stages.get(name, [])) for name in STAGES + LATER if name in (*STAGES, *stages)},
        "around_the_model": spread_ms([sum(look) for look in zip(*around, strict=True)]),
        "busy_s": round(sum(map(sum, stages.values())), 3),
        "fps": round((len(times) - 1) / (times[-1] - times[0]), 2) if times[1:] else 0,
        "frame_to_command": spread_ms(watch.frame_to_command),
        "cpu_s": round(cpu_s, 3),
        "cpu_ms_per_m": round(cpu_s / travel_mm * 1e6, 1) if travel_mm > 0 else None,
        "decoding_cpu_s": None if source.live else round(meter.decoding_s, 3),
        "peak_memory_mb": peak_memory_mb(),
        "loading_s": round(ready_s - started_s, 2),
    }


def simulated_clip(folder: Path, seconds: float) -> Path:
    """Saves a 1080p clip of the twin, and returns its config. Another process draws it, to keep memory apart."""
    log.info("Drawing a %g s clip of the twin", seconds)
    options = ["--size", "1920x1080", "--seconds", str(seconds), "--video", str(folder / "twin.mp4")]
    subprocess.run([sys.executable, "-m", "pickline", "simulate", *options], stdout=subprocess.DEVNULL, check=True)
    return folder / "twin.toml"


def with_stand_in(config: Config, url: str) -> Config:
    """One arm that is quick enough to be given every piece, on a broker of the benchmark's own."""
    start_mm = config.belt.length_mm + FIRST_REACH_MM
    arm = {
        "name": "bench",
        "url": url,
        "reach_mm": (start_mm, start_mm + 5000),
        "cycle_s": 0.001,
        "reports_outcomes": False,
    }
    alone = config.model_dump(exclude={"feed", "encoder", "opcua", "recipes", "state_dir"})
    alone["belt"]["run_signal"] = None
    return Config.model_validate(taking_everything(alone) | {"picker": [arm]})
