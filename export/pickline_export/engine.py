"""Builds a TensorRT engine on the device, and keeps it only if it finds what its ONNX file finds.

The device side runs this module as a process of its own: see `pickline.vision.runtimes.engine_job`.
"""

import os
import pickle
import sys
from pathlib import Path
from typing import Any

from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.jetson import MAXN_REMEDY
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline.vision.runtimes.engine_job import ERROR_FILE, JOB_FILE, EngineJob
from pickline.vision.runtimes.profile import Profile, Shape
from pickline.vision.runtimes.selection import Network, choose, installed
from pickline_export.parity import difference, pictures_for

WORKSPACE_BYTES = 512 << 20
"""A Jetson's GPU shares the system's memory, all of which is the default."""
NICENESS = 15
"""A line may be running meanwhile."""


def carry_out(job: EngineJob) -> None:
    choose("tensorrt")
    import tensorrt

    from pickline.vision.runtimes.tensorrt_engine import Engine, tensorrt_logger

    cached = job.cached
    reference = Runner(job.model, reference_runtime())
    if cached.path.exists():
        plan = cached.read()
    else:
        plan = build_plan(tensorrt, tensorrt_logger(), job.model, cached.profile, cached.timings)
    engine = Engine(job.model, plan, job.shape, cached)
    if refusal := check_engine(reference, job.shape, engine, job.photos):
        cached.path.unlink(missing_ok=True)
        write_whole(cached.refusal, refusal.encode())
        raise PicklineError(refusal)
    cached.refusal.unlink(missing_ok=True)
    cached.write(plan)


def reference_runtime() -> str:
    """The CPU's runtime that an engine is checked against. OpenVINO serves where ONNX Runtime cannot start."""
    runtimes = installed()
    if not runtimes:
        raise PicklineError(
            "An engine is checked against ONNX Runtime or OpenVINO, and neither starts here.\n"
            f"Install OpenVINO with `pip install openvino`, or bring all cores online. {MAXN_REMEDY}"
        )
    return "onnxruntime" if "onnxruntime" in runtimes else runtimes[0]


def build_plan(trt: Any, logger: Any, model: Model, profile: Profile, timings: Path) -> bytes:
    """No precision flag is set, since TensorRT 11 has none. `timings` speeds up the next build on this GPU."""
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model.onnx):
        raise PicklineError(
            f"{model.name}: TensorRT cannot read it: {parser.get_error(0).desc()}\n"
            "Make it with `pickline export --target tensorrt`."
        )
    shapes = builder.create_optimization_profile()
    shapes.set_shape(network.get_input(0).name, profile.least, profile.usual, profile.most)
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    config.add_optimization_profile(shapes)
    cache = config.create_timing_cache(timings.read_bytes() if timings.exists() else b"")
    config.set_timing_cache(cache, False)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise PicklineError(f"{model.name}: TensorRT cannot build it. Its reason is above; the GPU may lack memory.")
    write_whole(timings, bytes(cache.serialize()))
    return bytes(plan)


def check_engine(reference: Runner, shape: Shape, network: Network, photos: Path | None) -> str | None:
    """Why the engine is refused, if it is."""
    model = reference.model
    size = (shape[2], shape[1]) if model.takes_pixels else (shape[3], shape[2])
    engine = _EngineRunner(reference, network)
    if fault := difference(reference, engine, pictures_for(model.card, size, photos)):
        return (
            f"Refused: the engine for {model.name} does not agree with that file on "
            f"{photos or 'drawn pictures'}: {fault}.\nTry another precision, or another version of TensorRT."
        )
    return None


class _EngineRunner(Runner):
    """The reference's model, run by an engine that is not in the cache yet."""

    def __init__(self, reference: Runner, network: Network) -> None:
        super().__init__(reference.model, reference.runtime)
        self.network_for = lambda shape: network  # type: ignore[assignment]


def main(folder: Path) -> None:
    os.nice(NICENESS)
    error = ""
    try:
        carry_out(pickle.loads((folder / JOB_FILE).read_bytes()))
    except PicklineError as failure:
        error = str(failure)
    except OSError as failure:
        error = f"An engine cannot be stored: {failure}.\nCheck that the cache folder can be written to, and has room."
    except KeyboardInterrupt:
        error = "The build of an engine was interrupted."
    write_whole(folder / ERROR_FILE, error.encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
