"""The detector alone: briefly on every runtime and precision, and for long on one."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import numpy as np

from pickline.bench.sensors import Sample, Sensors
from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.models import shipped_names
from pickline.vision.input_size import window_size
from pickline.vision.line_models import detector_of
from pickline.vision.runtimes.selection import installed, installed_for_gpu

TRIAL_S = 0.5


def try_all(config: Config, only: str | None) -> list[dict[str, Any]]:
    """The fastest first. Each has its own process, which keeps its memory, and any crash, out of this one."""
    precisions = ("int8", "fp16") if config.model.file in shipped_names() else (None,)
    trials = []
    for runtime in [only] if only else installed_for_gpu() + installed():
        for precision in precisions:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                try:
                    result = pool.submit(_trial, config.with_model(runtime=runtime, precision=precision)).result()
                except (PicklineError, BrokenProcessPool) as error:
                    result = {"error": " ".join(str(error).split())}
            trials.append({"runtime": runtime, "precision": precision, "ms": None} | result)
    trials.sort(key=lambda trial: trial["ms"] or np.inf)
    if not trials[0]["ms"]:
        raise PicklineError(trials[0]["error"])
    return trials


def sustain(config: Config, seconds: int) -> list[Sample]:
    """A sample for each second of looking without a pause."""
    look = _window_detector(config)
    sensors = Sensors()
    return [{"ms": _median_ms(look, 1), **sensors.sample()} for _ in range(seconds)]


def _trial(config: Config) -> dict[str, Any]:
    return {"ms": _median_ms(_window_detector(config), TRIAL_S)}


def _window_detector(config: Config) -> Callable[[], object]:
    runner = detector_of(config)
    width, height = window_size(config.belt, runner.card)
    image = np.random.default_rng(0).integers(255, size=(height, width, 3), dtype=np.uint8)
    runner.run(image)
    return lambda: runner.run(image)


def _median_ms(look: Callable[[], object], seconds: float) -> float:
    stamps = [time.perf_counter()]
    while stamps[-1] - stamps[0] < seconds:
        look()
        stamps.append(time.perf_counter())
    return round(1000 * float(statistics.median(np.diff(stamps))), 2)
