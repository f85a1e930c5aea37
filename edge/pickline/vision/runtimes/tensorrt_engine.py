"""A TensorRT engine at one input shape. A run is one launch of a CUDA graph, between buffers that are made once."""

import functools
import logging
import weakref
from typing import Any

import numpy as np
import tensorrt

from pickline.arrays import Floats, Image
from pickline.errors import PicklineError
from pickline.vision.model import Model
from pickline.vision.runtimes.cuda import Cuda, PinnedBuffer
from pickline.vision.runtimes.engine_cache import CachedEngine
from pickline.vision.runtimes.outputs import as_one_output
from pickline.vision.runtimes.profile import Shape

log = logging.getLogger(__name__)

_WAITS_FOR_THE_GPU = (b"NonMaxSuppression", b"NonZero")
"""The size of these operators' results depends on the data, so they cannot be part of a CUDA graph."""


@functools.cache
def tensorrt_logger() -> Any:
    """TensorRT keeps the first logger that it is given for the life of the process."""
    return tensorrt.Logger(tensorrt.Logger.WARNING)


class Engine:
    """A network that runs on TensorRT, with its own buffers and stream."""

    def __init__(self, model: Model, plan: bytes, shape: Shape, cached: CachedEngine) -> None:
        self._cuda = Cuda()
        weakref.finalize(self, self._cuda.resources.close).atexit = False
        self._runtime = tensorrt.Runtime(tensorrt_logger())
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context: Any = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            raise cached.error("cannot be loaded by TensorRT, whose reason is above")
        self._input, *self._outputs = self._bind_buffers(model, shape)
        non_blocking = self._cuda.runtime.cudaStreamNonBlocking
        self._stream = self._cuda.make("cudaStreamCreateWithFlags", "cudaStreamDestroy", non_blocking)
        self._graph: Any = None
        # The first run allocates, which a capture does not allow.
        self(np.zeros(shape, np.uint8))
        if not any(operator in model.onnx for operator in _WAITS_FOR_THE_GPU):
            self._graph = self._capture(model)

    def __call__(self, tensor: Image) -> Floats:
        self._input.array[...] = tensor
        if self._graph is None:
            self._enqueue()
        else:
            self._cuda.call("cudaGraphLaunch", self._graph, self._stream)
        self._cuda.call("cudaStreamSynchronize", self._stream)
        # A copy, for the pinned memory goes when this engine does.
        return as_one_output([output.array for output in self._outputs]).copy()

    def _bind_buffers(self, model: Model, shape: Shape) -> list[PinnedBuffer]:
        """The input's comes first, and then the outputs' in the graph's order."""
        engine = self._engine
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        names.sort(key=lambda name: engine.get_tensor_mode(name) != tensorrt.TensorIOMode.INPUT)
        if not self._context.set_input_shape(names[0], shape):
            raise PicklineError(f"{model.name}: its engine takes no input of {shape}. TensorRT's reason is above.")
        buffers = []
        for name in names:
            own_shape = tuple(self._context.get_tensor_shape(name))
            if min(own_shape, default=0) < 0:
                raise PicklineError(f"{model.name}: the size of its output varies.\nExport it with nms=False.")
            buffers.append(PinnedBuffer(self._cuda, own_shape, tensorrt.nptype(engine.get_tensor_dtype(name))))
            self._context.set_tensor_address(name, buffers[-1].device)
        return buffers

    def _capture(self, model: Model) -> Any:
        """The CUDA graph of one run, or None if there can be none."""
        cuda = self._cuda
        # Another thread may be loading another model.
        mode = cuda.runtime.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        cuda.call("cudaStreamBeginCapture", self._stream, mode)
        try:
            try:
                self._enqueue()
            finally:
                graph = cuda.make("cudaStreamEndCapture", "cudaGraphDestroy", self._stream)
            return cuda.make("cudaGraphInstantiate", "cudaGraphExecDestroy", graph, 0)
        except PicklineError as error:
            cuda.runtime.cudaGetLastError()  # This clears the error, which would fail the next run.
            log.warning("%s runs without a CUDA graph, which is a little slower: %s", model.name, error)
            return None

    def _enqueue(self) -> None:
        self._input.upload(self._stream)
        if not self._context.execute_async_v3(int(self._stream)):
            raise PicklineError("TensorRT cannot run the engine. Its reason is above.")
        for output in self._outputs:
            output.download(self._stream)
