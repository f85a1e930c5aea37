"""What a device can do for a line: `pickline bench`'s whole result."""

import logging
import statistics
from dataclasses import replace
from pathlib import Path
from typing import Any

from pickline.belt.looks import LOOKS_PER_PIECE
from pickline.bench.bench import bench
from pickline.bench.sensors import Sample
from pickline.bench.trials import sustain, try_all
from pickline.config.schema import Config
from pickline.jetson import power_mode
from pickline.planning.equipment import first_deadline, pickers_of

log = logging.getLogger(__name__)

HEADROOM = 0.7
"""The share of its time for which the main loop may be busy."""


def bench_device(config: Config, runtime: str | None, live_seconds: float, sustain_s: int) -> dict[str, Any]:
    log.info("Trying each runtime and precision")
    trials = try_all(config, runtime)
    best = {key: trials[0][key] for key in ("runtime", "precision")}
    config = config.with_model(**best)
    log.info("Running the line on %s", best["runtime"])
    result = bench(config, live_seconds)
    log.info("Running the model without a pause for %d s", sustain_s)
    samples = sustain(config, sustain_s) if sustain_s else []
    more = {"trials": trials, "best": best, "power_mode": power_mode(), "sustained": samples}
    return result | more | {"fastest_belt_mm_s": _fastest_belt(config, result, samples)}


def add_peer(result: dict[str, Any], config: Config, weights: Path | None) -> None:
    from pickline.extras import extra

    log.info("Exporting and running the peer. The exports take minutes, once.")
    try:
        result["peer"] = extra("run_peer")(config, weights, result["best"]["runtime"])
    except Exception as error:  # whatever Ultralytics raises, pickline's own figures are worth having
        result["peer_error"] = " ".join(str(error).split())


def _fastest_belt(config: Config, result: dict[str, Any], samples: list[Sample]) -> dict[str, int]:
    """Each limit on the speed, the lowest first, for this window and this load of pieces."""
    length_mm = config.belt.length_mm
    limits = {}
    if result["belt_m"] > 0:
        times = [float(sample["ms"] or 0) for sample in samples] or [1]
        slowing = max(statistics.median(times[-3:]) / statistics.median(times[:3]), 1)
        limits["this device"] = HEADROOM * result["belt_m"] * 1000 / (result["busy_s"] * slowing)
    limits["the camera's frame rate"] = result["fps"] * length_mm / LOOKS_PER_PIECE
    if first := min(pickers_of(config), key=lambda picker: picker.start_mm, default=None):
        deadline = first_deadline(config, look_s=result["frame_to_command"]["p99_ms"] / 1000)
        limits["the first picker's distance"] = replace(deadline, place_mm=first.end_mm).fastest_mm_s(length_mm / 2)
    return {name: int(limits[name] // 10 * 10) for name in sorted(limits, key=limits.__getitem__)}
