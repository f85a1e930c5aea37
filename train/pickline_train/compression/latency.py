"""How long models take on this device."""

import statistics
import time
import timeit
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import onnx

from pickline.arrays import Image, Size
from pickline.geometry import resize
from pickline.vision.model import Model
from pickline.vision.runner import Runner, input_tensor
from pickline.vision.runtimes.selection import installed
from pickline_export.export import described
from pickline_export.quantise import is_quantised, quantise, smooth_activations
from pickline_train.compression.exporting import graph_of
from pickline_train.cpu import use_cpu_fully
from pickline_train.weights import Weights

WINDOW: Size = (384, 320)
"""The input for a window of 640 by 512 mm at the shipped model's scale."""
ROUNDS, RUNS_A_ROUND, ROUND_S = 8, 8, 0.2
HOPELESS = 1.5
"""A form that is this much slower than another of its model is timed no further."""


@dataclass(frozen=True, slots=True)
class Latency:
    ms: float
    runtime: str
    precision: str


def forms_of(source: Weights | Model, sample: Image) -> list[Model]:
    """FP32 and INT8, for timing alone: the INT8 is calibrated on one picture."""
    graph = graph_of(source) if isinstance(source, Weights) else onnx.load_from_string(source.onnx)
    float_model = described(graph, source.card)
    if is_quantised(graph.graph):
        return [float_model]
    tensors, card = (
        [input_tensor(float_model, resize(sample, source.card.input_size or WINDOW))],
        source.card.model_copy(update={"precision": "int8"}),
    )
    runtimes = installed() if smooth_activations(graph.graph) else installed()[:1]
    return [float_model, *(described(quantise(graph, tensors, runtime), card) for runtime in runtimes)]


def latencies(entries: Mapping[str, list[Model]], size: Size, threads: int | None) -> dict[str, Latency]:
    """Each entry's median in its fastest form and runtime. They take turns, so that a busy moment hits all alike."""
    image = np.random.default_rng(0).integers(255, size=(size[1], size[0], 3), dtype=np.uint8)
    times: dict[tuple[str, Runner], list[float]] = {
        (name, Runner(model, runtime, threads)): []
        for name, forms in entries.items()
        for model in forms
        for runtime in installed()
    }
    for _ in range(ROUNDS):
        for (_, runner), seconds in times.items():
            seconds += _timed(runner, resize(image, runner.card.input_size or size))
        best = {name: min(min(each) for (own, _), each in times.items() if own == name) for name in entries}
        times = {key: seconds for key, seconds in times.items() if min(seconds) <= HOPELESS * best[key[0]]}
    results = [
        (name, Latency(round(1000 * statistics.median(seconds), 2), runner.runtime, runner.card.precision))
        for (name, runner), seconds in times.items()
    ]
    return dict(sorted(results, key=lambda result: -result[1].ms))


def in_torch(weights: Weights, size: Size, threads: int | None) -> Latency:
    """With the masks drawn, for a network that has no export."""
    use_cpu_fully(threads)
    image = np.random.default_rng(0).integers(255, size=(size[1], size[0], 3), dtype=np.uint8)
    seconds = timeit.repeat(lambda: weights.instances_in(image, weights.card.min_score), repeat=5, number=1)
    return Latency(round(1000 * statistics.median(seconds), 2), "torch", "bf16" if weights.network.bf16 else "fp32")


def _timed(runner: Runner, image: Image) -> list[float]:
    """The model alone: its input is made beforehand, and the first run, which warms the caches, does not count."""
    tensor = input_tensor(runner.model, image)
    network, stamps = runner.network_for(tensor.shape), list[float]()
    while len(stamps) <= RUNS_A_ROUND and (not stamps or stamps[-1] - stamps[0] < ROUND_S):
        network(tensor)
        stamps.append(time.perf_counter())
    return list(np.diff(stamps))
