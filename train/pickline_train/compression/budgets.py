"""The budgets to which a detector is pruned. Each function says in words how far it is over, or gives None."""

from pickline.arrays import Image
from pickline_train.compression.latency import WINDOW, latencies, timed_forms
from pickline_train.networks.trainable import BaseNetwork
from pickline_train.weights import Weights, size_of


def flops_excess(network: BaseNetwork, budget_gflops: float | None) -> str | None:
    if not budget_gflops:
        return None
    _, gflops = size_of(network)
    return f"it takes {gflops:.2f} GFLOPs, over {budget_gflops:g}" if gflops > budget_gflops else None


def latency_excess(weights: Weights, budget_ms: float | None, sample: Image, threads: int | None) -> str | None:
    """In INT8, calibrated on the sample, in this machine's fastest runtime."""
    if not budget_ms:
        return None
    int8 = [model for model in timed_forms(weights, sample) if model.card.precision == "int8"]
    ms = latencies({"pruned": int8}, WINDOW, threads)["pruned"].ms
    return f"it takes {ms:.2f} ms, over {budget_ms:g}" if ms > budget_ms else None
