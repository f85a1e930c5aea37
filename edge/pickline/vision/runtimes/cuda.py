"""The few calls of the CUDA runtime that an engine needs. They are the same in CUDA 12.6 and 13."""

import ctypes
import math
from contextlib import ExitStack
from typing import Any

import numpy as np

from pickline.errors import PicklineError


class Cuda:
    """The CUDA runtime on the first GPU. What is made through it is freed when `resources` closes."""

    def __init__(self) -> None:
        from cuda.bindings import runtime

        self.runtime = runtime
        self.resources = ExitStack()
        try:
            properties = self.call("cudaGetDeviceProperties", 0)
        except (PicklineError, RuntimeError, OSError) as error:
            raise PicklineError(
                f"A GPU was asked for, and CUDA finds none: {error}\nCheck the driver, that this user is in the "
                "groups video and render, and in a container --runtime=nvidia. Or choose a runtime for the CPU."
            ) from error
        self.gpu = f"{properties.name.split(bytes(1))[0].decode()}, sm_{properties.major}{properties.minor}"

    def call(self, name: str, *arguments: Any) -> Any:
        status, *results = getattr(self.runtime, name)(*arguments)
        if status != self.runtime.cudaError_t.cudaSuccess:
            raise PicklineError(f"{name} failed with {status.name}.")
        return results[0] if results else None

    def make(self, name: str, undo: str, *arguments: Any) -> Any:
        """Calls `name`, and arranges for `undo` to be called on its result."""
        made = self.call(name, *arguments)
        self.resources.callback(getattr(self.runtime, undo), made)
        return made


class PinnedBuffer:
    """A tensor on the GPU, and its copy in pinned memory."""

    def __init__(self, cuda: Cuda, shape: tuple[int, ...], dtype: Any) -> None:
        self._cuda = cuda
        self._size = math.prod(shape) * np.dtype(dtype).itemsize
        self._host = int(cuda.make("cudaMallocHost", "cudaFreeHost", self._size))
        self.device = int(cuda.make("cudaMalloc", "cudaFree", self._size))
        self.array = np.frombuffer((ctypes.c_char * self._size).from_address(self._host), dtype).reshape(shape)

    def upload(self, stream: Any) -> None:
        kind = self._cuda.runtime.cudaMemcpyKind.cudaMemcpyHostToDevice
        self._cuda.call("cudaMemcpyAsync", self.device, self._host, self._size, kind, stream)

    def download(self, stream: Any) -> None:
        kind = self._cuda.runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
        self._cuda.call("cudaMemcpyAsync", self._host, self.device, self._size, kind, stream)
