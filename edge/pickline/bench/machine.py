"""The hardware that a figure was measured on, and this process's use of it."""

import platform
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil

_VECTOR_UNITS = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "avx512_bf16", "amx_int8", "asimddp", "i8mm")


def hardware() -> dict[str, Any]:
    text = Path("/proc/cpuinfo").read_text()
    board = Path("/proc/device-tree/model")
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", text, re.MULTILINE))
    flags = cpu.get("flags", cpu.get("Features", "")).split()
    name = board.read_text().rstrip("\0") if board.exists() else cpu.get("model name", platform.machine())
    return {
        "processor": name + (f", family {cpu['cpu family']} model {cpu['model']}" if "cpu family" in cpu else ""),
        "cores": len(psutil.Process().cpu_affinity()),
        "vector_units": [unit for unit in _VECTOR_UNITS if unit in flags],
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "python": platform.python_version(),
    }


def peak_memory_mb() -> int:
    """getrusage would count the peak of the process that started this one."""
    return round(int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6)


def spread_ms(seconds: list[float]) -> dict[str, float]:
    median, p99 = (np.percentile(seconds or [0], [50, 99]) * 1000).round(2).tolist()
    return {"count": len(seconds), "median_ms": median, "p99_ms": p99}


class CpuMeter:
    """The CPU time of all this process's threads, less what one thread spends on decoding."""

    def __init__(self) -> None:
        self._started_s = time.process_time()
        self.decoding_s = 0.0

    @contextmanager
    def decoding(self) -> Iterator[None]:
        started_s = time.thread_time()
        try:
            yield
        finally:
            self.decoding_s += time.thread_time() - started_s

    def working_s(self) -> float:
        return time.process_time() - self._started_s - self.decoding_s
