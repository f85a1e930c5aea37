"""Stand-ins for CUDA's runtime and TensorRT, which keep their rules of order and compute on the CPU.

They test pickline's bookkeeping of memory, streams, captures, profiles and caches, and say nothing about a real GPU.
"""

import ctypes
import enum
import itertools
import os
import pickle
import sys
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import onnx as onnx_file

from pickline.vision.model import Model
from pickline.vision.runtimes.engine_job import EngineJob
from pickline.vision.runtimes.selection import installed

Status = enum.IntEnum("Status", ["cudaSuccess", "cudaErrorStreamCaptureInvalidated"], start=0)
OK = Status.cudaSuccess


class CudaRuntime:
    cudaError_t = Status
    cudaStreamNonBlocking = 1
    cudaMemcpyKind = SimpleNamespace(
        cudaMemcpyHostToDevice=("host", "device"), cudaMemcpyDeviceToHost=("device", "host")
    )
    cudaStreamCaptureMode = SimpleNamespace(cudaStreamCaptureModeThreadLocal=1)

    def __init__(self):
        self.name = b"Orin\0\0"
        self.held = {}
        self.queues = {}
        self.captures = {}
        """A stream's work so far, or None once something has been done that a capture does not allow."""
        self.last_error = OK
        self.graph_launches = 0
        self._handles = itertools.count(1)

    def cudaGetDeviceProperties(self, device):
        return OK, SimpleNamespace(name=self.name, major=8, minor=7)

    def cudaGetLastError(self):
        error = self.last_error
        self.last_error = OK
        return (error,)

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
        if stream in self.captures:
            self.captures[stream] = None
            self.last_error = Status.cudaErrorStreamCaptureInvalidated
            return (self.last_error,)
        while self.queues[stream]:
            self.queues[stream].pop(0)()
        return (OK,)

    def cudaStreamBeginCapture(self, stream, mode):
        self.captures[stream] = []
        return (OK,)

    def cudaStreamEndCapture(self, stream):
        work = self.captures.pop(stream)
        return (Status.cudaErrorStreamCaptureInvalidated, None) if work is None else self._hold(work)

    def cudaGraphInstantiate(self, graph, flags):
        return self._hold(self.held[graph])

    def cudaGraphLaunch(self, graph, stream):
        self.graph_launches += 1
        self.queues[stream] += self.held[graph]
        return (OK,)

    def cudaFree(self, handle):
        del self.held[handle]

    cudaFreeHost = cudaStreamDestroy = cudaGraphDestroy = cudaGraphExecDestroy = cudaFree

    def enqueue(self, stream, work):
        self.captures.get(stream, self.queues[stream]).append(work)
        return (OK,)

    def _hold(self, thing):
        handle = next(self._handles)
        self.held[handle] = thing
        return OK, handle


class StandInEngine:
    """It is its own context."""

    def __init__(self, plan, tensorrt):
        onnx, self._least, self._most = pickle.loads(plan)
        self._model = Model.parse(onnx, "the engine")
        self._tensorrt = tensorrt
        self._addresses = {}
        self._outputs = [output.name for output in onnx_file.load_from_string(onnx).graph.output]
        names = [*self._outputs, "input"]
        self.num_io_tensors = len(names)
        self.get_tensor_name = names.__getitem__
        self.get_tensor_mode = lambda name: int(name == "input")
        self.set_tensor_address = self._addresses.__setitem__

    def create_execution_context(self):
        return self

    def set_input_shape(self, name, shape):
        if np.less(shape, self._least).any() or np.greater(shape, self._most).any():
            return False
        self._network = _on_the_cpu(self._model.onnx)
        zeros = np.zeros(shape, np.uint8 if self._model.takes_pixels else np.float32)
        self._like = dict(zip(["input", *self._outputs], [zeros, *self._network(zeros)], strict=True))
        return True

    def get_tensor_shape(self, name):
        return self._like[name].shape

    def get_tensor_dtype(self, name):
        return self._like[name].dtype

    def execute_async_v3(self, stream):
        cuda = self._tensorrt.cuda
        if self._tensorrt.synchronises or b"NonMaxSuppression" in self._model.onnx:
            cuda.cudaStreamSynchronize(stream)
        if cuda.last_error != OK:
            return False
        cuda.enqueue(stream, self._compute)
        return True

    def _compute(self):
        for name, output in zip(self._outputs, self._network(self._on_device("input")), strict=True):
            np.copyto(self._on_device(name), self._tensorrt.spoil(output))

    def _on_device(self, name):
        _, memory = self._tensorrt.cuda.held[self._addresses[name]]
        return np.frombuffer(memory, self._like[name].dtype).reshape(self._like[name].shape)


def _on_the_cpu(onnx):
    if "onnxruntime" not in installed():
        import openvino

        core = openvino.Core()
        compiled = core.compile_model(core.read_model(onnx), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return lambda pixels: compiled(pixels).to_tuple()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx, options)
    return lambda pixels: session.run(None, {session.get_inputs()[0].name: pixels})


class StandInBuilder:
    """It is its own network, parser, profile, config and timing cache. A plan is the ONNX file and the shapes."""

    name = "input"

    def __init__(self, builds):
        self._builds = builds

    def _itself(self, *arguments):
        return self

    create_network = create_optimization_profile = create_builder_config = create_timing_cache = _itself
    get_input = set_memory_pool_limit = add_optimization_profile = set_timing_cache = _itself

    def parse(self, onnx):
        self._onnx = onnx
        return True

    def set_shape(self, name, least, usual, most):
        self._range = least, most

    def serialize(self):
        return f"built by process {os.getpid()}".encode()

    def build_serialized_network(self, network, config):
        self._builds.append(self._range)
        return pickle.dumps((self._onnx, *self._range))


class TensorRt:
    """The module."""

    __version__ = "10.3.0"
    __spec__ = True
    Logger = type("Logger", (int,), {"WARNING": 2})
    TensorIOMode = SimpleNamespace(INPUT=1)
    NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=1)
    MemoryPoolType = SimpleNamespace(WORKSPACE=0)
    nptype = np.dtype

    def __init__(self, cuda):
        self.cuda = cuda
        self.builds = []
        self.spoil = np.asarray
        self.synchronises = False
        """Whether every engine waits for the GPU in the middle of a run."""

    def Builder(self, logger):
        return StandInBuilder(self.builds)

    def OnnxParser(self, network, logger):
        return network

    def Runtime(self, logger):
        return SimpleNamespace(deserialize_cuda_engine=lambda plan: StandInEngine(plan, self))


@contextmanager
def in_this_process(cache):
    """The stand-ins take the libraries' places, and engines are built without another process."""
    import cuda.bindings
    import pytest

    tensorrt = TensorRt(CudaRuntime())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CACHE_DIRECTORY", str(cache))
        patch.setattr(cuda.bindings, "runtime", tensorrt.cuda, raising=False)
        patch.setitem(sys.modules, "tensorrt", tensorrt)
        patch.setattr("pickline_export.parity.PICTURES", 3)
        patch.setattr("pickline_export.parity.PIECES", 36)
        patch.setattr(EngineJob, "run", import_module("pickline_export.engine").carry_out)
        yield tensorrt
    for module in ("on_tensorrt", "tensorrt_engine"):
        sys.modules.pop(f"pickline.vision.runtimes.{module}", None)


def write_as_packages(system, venv):
    """For other processes: TensorRT where JetPack has it, and CUDA's bindings where pip puts them."""
    (venv / "cuda/bindings").mkdir(parents=True)
    (venv / "cuda/__init__.py").touch()
    (venv / "cuda/bindings/__init__.py").write_text(f"from {__name__} import CudaRuntime\nruntime = CudaRuntime()\n")
    system.mkdir()
    (system / "tensorrt.py").write_text(
        f"import sys, {__name__}\nfrom cuda.bindings import runtime\n"
        f"sys.modules[__name__] = {__name__}.TensorRt(runtime)\n"
    )
