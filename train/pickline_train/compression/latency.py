"""How long models take on this machine."""

import statistics
import time
import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import onnx

from pickline.arrays import Image, Size
from pickline.geometry import resize
from pickline.vision.model import Model
from pickline.vision.runner import Runner, input_tensor
from pickline.vision.runtimes.selection import installed
from pickline_export.export import WINDOW as WINDOW
from pickline_export.export import described
from pickline_export.quantise import is_quantised, quantise, smooth_activations
from pickline_train.compression.exporting import graph_of
from pickline_train.cpu import use_cpu_fully
from pickline_train.weights import Weights

ROUNDS = 8
RUNS_A_ROUND = 8
ROUND_S = 0.2
HOPELESS = 1.5
"""A form that is this much slower than another of its model is timed no further."""


@dataclass(frozen=True, slots=True)
class Latency:
    """A model's median time for one picture, and the form in which it was that fast."""

    ms: float
    runtime: str
    precision: str


def timed_forms(source: Weights | Model, sample: Image) -> list[Model]:
    """FP32 and INT8, for timing alone: the INT8 is calibrated on one picture."""
    graph = graph_of(source) if isinstance(source, Weights) else onnx.load_from_string(source.onnx)
    float_model = described(graph, source.card)
    if is_quantised(graph.graph):
        return [float_model]
    tensor = input_tensor(float_model, resize(sample, source.card.input_size or WINDOW))
    card = source.card.model_copy(update={"precision": "int8"})
    # With ReLU alone, the INT8 graph is the same for every runtime.
    runtimes = installed() if smooth_activations(graph.graph) else installed()[:1]
    return [float_model, *(described(quantise(graph, [tensor], runtime), card) for runtime in runtimes)]


def latencies(forms: Mapping[str, list[Model]], size: Size, threads: int | None) -> dict[str, Latency]:
    """Each model's median in its fastest form and runtime. They take turns, so that a busy moment hits all alike."""
    image = np.random.default_rng(0).integers(255, size=(size[1], size[0], 3), dtype=np.uint8)
    times: dict[str, dict[Runner, list[float]]] = {
        name: {Runner(model, runtime, threads): [] for model in models for runtime in installed()}
        for name, models in forms.items()
    }
    for _ in range(ROUNDS):
        for name, by_runner in times.items():
            for runner, seconds in by_runner.items():
                seconds.extend(_timed(runner, resize(image, runner.card.input_size or size)))
            best = min(map(min, by_runner.values()))
            times[name] = {runner: seconds for runner, seconds in by_runner.items() if min(seconds) <= HOPELESS * best}
    return {name: _fastest(by_runner) for name, by_runner in times.items()}


def latency_in_torch(find: Callable[[], object], bf16: bool, threads: int | None, runs: int) -> Latency:
    """For a model that has no export. `find` runs it on one picture, and draws its masks."""
    use_cpu_fully(threads)
    return Latency(_median_ms(timeit.repeat(find, repeat=runs, number=1)), "torch", "bf16" if bf16 else "fp32")


def _fastest(times: dict[Runner, list[float]]) -> Latency:
    each = (Latency(_median_ms(seconds), runner.runtime, runner.card.precision) for runner, seconds in times.items())
    return min(each, key=lambda latency: latency.ms)


def _median_ms(seconds: list[float]) -> float:
    return round(1000 * statistics.median(seconds), 2)


def _timed(runner: Runner, image: Image) -> list[float]:
    """The model alone: its input is made beforehand, and the first run, which warms the caches, does not count."""
    tensor = input_tensor(runner.model, image)
    network = runner.network_for(tensor.shape)
    network(tensor)
    stamps = [time.perf_counter()]
    while len(stamps) <= RUNS_A_ROUND and stamps[-1] - stamps[0] < ROUND_S:
        network(tensor)
        stamps.append(time.perf_counter())
    return list(np.diff(stamps))
