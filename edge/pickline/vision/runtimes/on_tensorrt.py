"""Runs a model on TensorRT 10 or 11. A look is one launch of a CUDA graph, between buffers that are made once."""

import functools
import logging
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import tensorrt

from pickline.arrays import Floats, Image
from pickline.errors import PicklineError
from pickline.extras import extra
from pickline.files import write_whole
from pickline.jetson import require_onnxruntime
from pickline.vision.model import Model
from pickline.vision.runtimes.cuda import Buffer, Cuda
from pickline.vision.runtimes.engine_cache import CachedEngine
from pickline.vision.runtimes.selection import Network

log = logging.getLogger(__name__)


@functools.cache
def _logger() -> Any:
    """TensorRT keeps the first logger that it is given for the life of the process."""
    return tensorrt.Logger(tensorrt.Logger.WARNING)


def load(model: Model, shape: tuple[int, ...], threads: int) -> Network:
    cached = _place_of(model, shape)
    return Engine(cached.read(), shape, cached) if cached.path.exists() else _build(model, shape, cached, None)


def ensure(model: Model, shape: tuple[int, ...], photos: Path | None) -> Path:
    """Builds the engine if it is missing or damaged. With `photos`, one that exists is checked on them too."""
    cached = _place_of(model, shape)
    try:
        engine = Engine(cached.read(), shape, cached)
    except (PicklineError, FileNotFoundError):
        _build(model, shape, cached, photos)
    else:
        if photos:
            _check(model, shape, engine, cached, photos)
    return cached.path


def _place_of(model: Model, shape: tuple[int, ...]) -> CachedEngine:
    if int(tensorrt.__version__.split(".")[0]) < 10:
        raise PicklineError(f"This is TensorRT {tensorrt.__version__}. It takes 10 or later, as in JetPack 6.1.")
    return CachedEngine(model, shape, Cuda().gpu, tensorrt.__version__)


def _build(model: Model, shape: tuple[int, ...], cached: CachedEngine, photos: Path | None) -> "Engine":
    if cached.refusal.exists() and not photos:
        raise PicklineError(f"{cached.refusal.read_text()}\nTo try this engine again, delete {cached.refusal}.")
    require_onnxruntime()
    log.info("Building a TensorRT engine for %s. That takes minutes, once.", model.name)
    plan = extra("build_plan")(tensorrt, _logger(), model, shape, cached.timings)
    engine = Engine(plan, shape, cached)
    _check(model, shape, engine, cached, photos)
    cached.write(plan)
    return engine


def _check(model: Model, shape: tuple[int, ...], engine: "Engine", cached: CachedEngine, photos: Path | None) -> None:
    """A refusal is remembered, or the next start would build the same engine and pass it on the twin's pictures."""
    if refusal := extra("check_engine")(model, shape, engine, photos):
        cached.path.unlink(missing_ok=True)
        write_whole(cached.refusal, refusal.encode())
        raise PicklineError(refusal)
    cached.refusal.unlink(missing_ok=True)


class Engine:
    def __init__(self, plan: bytes, shape: tuple[int, ...], cached: CachedEngine) -> None:
        self._cuda = cuda = Cuda()
        weakref.finalize(self, cuda.resources.close).atexit = False
        self._runtime = tensorrt.Runtime(_logger())
        self._engine = engine = self._runtime.deserialize_cuda_engine(plan)
        context: Any = engine.create_execution_context() if engine is not None else None
        self._context = context
        if context is None:
            raise cached.error("cannot be loaded by TensorRT, whose reason is above")
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        names.sort(key=lambda name: engine.get_tensor_mode(name) != tensorrt.TensorIOMode.INPUT)
        context.set_input_shape(names[0], shape)
        buffers = [
            Buffer(cuda, tuple(context.get_tensor_shape(name)), tensorrt.nptype(engine.get_tensor_dtype(name)))
            for name in names
        ]
        for name, buffer in zip(names, buffers, strict=True):
            context.set_tensor_address(name, buffer.device)
        self._input, self._output = buffers[:2]
        self._stream = cuda.make("cudaStreamCreateWithFlags", "cudaStreamDestroy", cuda.runtime.cudaStreamNonBlocking)
        self._graph = self._capture()

    def __call__(self, tensor: Image) -> Floats:
        self._input.array[...] = tensor
        self._cuda.call("cudaGraphLaunch", self._graph, self._stream)
        self._cuda.call("cudaStreamSynchronize", self._stream)
        # A copy, for the pinned memory goes when this engine does.
        return self._output.array.astype(np.float32)

    def _capture(self) -> Any:
        cuda, stream = self._cuda, self._stream
        self._input.array[...] = 0
        # The first run allocates, which a capture does not allow.
        self._enqueue()
        cuda.call("cudaStreamSynchronize", stream)
        # Another thread may be loading the other model.
        cuda.call("cudaStreamBeginCapture", stream, cuda.runtime.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal)
        try:
            self._enqueue()
        finally:
            graph = cuda.make("cudaStreamEndCapture", "cudaGraphDestroy", stream)
        return cuda.make("cudaGraphInstantiate", "cudaGraphExecDestroy", graph, 0)

    def _enqueue(self) -> None:
        self._input.upload(self._stream)
        if not self._context.execute_async_v3(int(self._stream)):
            raise PicklineError("TensorRT cannot run the engine. Its reason is above.")
        self._output.download(self._stream)
