"""Stand-ins for CUDA's runtime and TensorRT, which keep their rules of order and compute with ONNX Runtime.

They test pickline's bookkeeping of memory, streams, captures and caches, and say nothing about a real GPU.
"""

import ctypes
import enum
import itertools
from types import SimpleNamespace

import numpy as np
import onnxruntime

Status = enum.IntEnum("Status", ["cudaSuccess", "cudaErrorInvalidValue"], start=0)
OK = Status.cudaSuccess


class Runtime:
    cudaError_t, cudaStreamNonBlocking = Status, 1
    cudaMemcpyKind = SimpleNamespace(
        cudaMemcpyHostToDevice=("host", "device"), cudaMemcpyDeviceToHost=("device", "host")
    )
    cudaStreamCaptureMode = SimpleNamespace(cudaStreamCaptureModeThreadLocal=1)

    def __init__(self):
        self.name, self.held, self.queues, self._captures, self._handles = b"Orin\0\0", {}, {}, {}, itertools.count(1)

    def cudaGetDeviceProperties(self, device):
        return OK, SimpleNamespace(name=self.name, major=8, minor=7)

    def cudaMallocHost(self, size, kind="host"):
        memory = ctypes.create_string_buffer(size)
        self.held[ctypes.addressof(memory)] = kind, memory
        return OK, ctypes.addressof(memory)

    def cudaMalloc(self, size):
        return self.cudaMallocHost(size, "device")

    def cudaStreamCreateWithFlags(self, flags):
        status, stream = self._hold([])
        self.queues[stream] = []
        return status, stream

    def cudaMemcpyAsync(self, to, source, size, kind, stream):
        assert (self.held[source][0], self.held[to][0]) == kind
        return self.enqueue(stream, lambda: ctypes.memmove(to, source, size))

    def cudaStreamSynchronize(self, stream):
        assert stream not in self._captures
        while self.queues[stream]:
            self.queues[stream].pop(0)()
        return (OK,)

    def cudaStreamBeginCapture(self, stream, mode):
        self._captures[stream] = []
        return (OK,)

    def cudaStreamEndCapture(self, stream):
        return self._hold(self._captures.pop(stream))

    def cudaGraphInstantiate(self, graph, flags):
        return self._hold(self.held[graph])

    def cudaGraphLaunch(self, graph, stream):
        self.queues[stream] += self.held[graph]
        return (OK,)

    def cudaFree(self, handle):
        del self.held[handle]

    cudaFreeHost = cudaStreamDestroy = cudaGraphDestroy = cudaGraphExecDestroy = cudaFree

    def enqueue(self, stream, work):
        self._captures.get(stream, self.queues[stream]).append(work)
        return (OK,)

    def _hold(self, thing):
        self.held[handle := next(self._handles)] = thing
        return OK, handle


class Engine:
    """It is its own context. The plan is the ONNX file."""

    num_io_tensors = 2

    def __init__(self, plan, cuda, spoil):
        self._session, self._cuda, self._spoil, self._addresses = onnxruntime.InferenceSession(plan), cuda, spoil, {}
        self._names = self._session.get_outputs()[0].name, self._session.get_inputs()[0].name
        self.get_tensor_name, self.set_tensor_address = self._names.__getitem__, self._addresses.__setitem__
        self.get_tensor_mode = self._names.index

    def create_execution_context(self):
        return self

    def set_input_shape(self, name, shape):
        pixels = np.zeros(shape, np.uint8)
        self._like = {name: pixels, self._names[0]: self._session.run(None, {name: pixels})[0]}

    def get_tensor_shape(self, name):
        return self._like[name].shape

    def get_tensor_dtype(self, name):
        return self._like[name].dtype

    def execute_async_v3(self, stream):
        output, pixels = (
            np.frombuffer(self._cuda.held[self._addresses[name]][1], self._like[name].dtype).reshape(
                self._like[name].shape
            )
            for name in self._names
        )
        self._cuda.enqueue(
            stream, lambda: np.copyto(output, self._spoil(self._session.run(None, {self._names[1]: pixels})[0]))
        )
        return True


def tensorrt(cuda, spoil):
    return SimpleNamespace(
        __version__="10.3.0",
        __spec__=True,
        Logger=type("Logger", (int,), {"WARNING": 2}),
        Runtime=lambda logger: SimpleNamespace(deserialize_cuda_engine=lambda plan: Engine(plan, cuda, spoil)),
        TensorIOMode=SimpleNamespace(INPUT=1),
        nptype=np.dtype,
    )
