"""Builds a TensorRT engine on the device, and keeps it only if it finds what its ONNX file finds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import Network
from pickline_export.parity import difference, pictures_for

WORKSPACE_BYTES = 512 << 20
"""A Jetson's GPU shares the system's memory, all of which is the default."""


def build_plan(trt: Any, logger: Any, model: Model, shape: tuple[int, ...], timings: Path) -> bytes:
    """No precision flag is set, since TensorRT 11 has none. `timings` speeds up the next build on this GPU."""
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model.onnx):
        raise PicklineError(
            f"{model.name}: TensorRT cannot read it: {parser.get_error(0).desc()}\n"
            "Make it with `pickline export --target tensorrt`."
        )
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    profile.set_shape(network.get_input(0).name, shape, shape, shape)
    config.add_optimization_profile(profile)
    cache = config.create_timing_cache(timings.read_bytes() if timings.exists() else b"")
    config.set_timing_cache(cache, False)
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise PicklineError(f"{model.name}: TensorRT cannot build it. Its reason is above; the GPU may lack memory.")
    write_whole(timings, bytes(cache.serialize()))
    return bytes(plan)


def check_engine(model: Model, shape: tuple[int, ...], network: Network, photos: Path | None) -> str | None:
    """Why the engine is refused, if it is."""
    engine, size = (
        _Fixed(model, lambda _: network),
        (shape[2], shape[1]) if model.takes_pixels else (shape[3], shape[2]),
    )
    if fault := difference(Runner(model, "onnxruntime"), engine, pictures_for(model.card, size, photos)):
        return (
            f"Refused: the engine for {model.name} does not agree with that file on "
            f"{photos or 'pictures of the twin'}: {fault}.\nTry another precision, or another version of TensorRT."
        )
    return None


class _Fixed(Runner):
    def __init__(self, model: Model, network_for: Callable[[tuple[int, ...]], Network]) -> None:
        super().__init__(model, "onnxruntime")
        self.network_for = network_for  # type: ignore[assignment]
