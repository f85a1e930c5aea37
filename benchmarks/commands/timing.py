"""The ways of timing: a command to its exit, a line until it is ready, and an exchange with a running program."""

import os
import re
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil

PICKLINE = sys.executable, "-m", "pickline"
POLL_S = 0.005
LONGEST_START_S = 120


def command(title: str, *arguments: object, runs: int = 1, statuses: tuple[int, ...] = (0,)) -> None:
    """Prints the median of the runs."""
    _print_cost(title, [_cost_to_exit(arguments, statuses) for _ in range(runs)])


def until_ready(title: str, line: Path, runs: int = 1) -> None:
    """Prints the median cost of `pickline run` until it tells systemd that it is ready."""
    _print_cost(title, [_cost_to_ready(line) for _ in range(runs)])


def exchange(title: str, once: Callable[[int], object], count: int = 300) -> None:
    """`once` is given the exchange's number. The first is timed apart, as it loads what the others need."""
    stamps_s = [time.monotonic()]
    for number in range(count + 1):
        once(number)
        stamps_s.append(time.monotonic())
    first_ms, *others_ms = np.diff(stamps_s) * 1000
    median_ms, p99_ms = np.percentile(others_ms, [50, 99])
    print(f"{title:60}{median_ms:8.2f} ms {p99_ms:8.2f} ms at p99 {first_ms:6.0f} ms at first", flush=True)


def _print_cost(title: str, costs: list[tuple[float, float, float]]) -> None:
    seconds, cpu_s, peak_mb = np.median(costs, axis=0)
    print(f"{title:60}{seconds:8.2f} s {cpu_s:8.2f} s of CPU {peak_mb:6.0f} MB", flush=True)


def _cost_to_exit(arguments: tuple[object, ...], statuses: tuple[int, ...]) -> tuple[float, float, float]:
    before_cpu_s = _children_cpu_s()
    started_s = time.monotonic()
    peak_mb = 0.0
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen([*PICKLINE, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=log) as process:
            while process.poll() is None:
                peak_mb = max(peak_mb, _peak_mb(process.pid))
                time.sleep(POLL_S)
        seconds = time.monotonic() - started_s
        log.seek(0)
        said = log.read()
    assert process.returncode in statuses, said
    assert "Traceback" not in said, said
    return seconds, _children_cpu_s() - before_cpu_s, peak_mb


def _cost_to_ready(line: Path) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{folder}/notify")
        systemd.settimeout(LONGEST_START_S)
        environment = os.environ | {"NOTIFY_SOCKET": systemd.getsockname()}
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started_s = time.monotonic()
        with subprocess.Popen([*PICKLINE, "run", line], env=environment, **silent) as process:
            try:
                while systemd.recv(4096) != b"READY=1":
                    pass
                seconds = time.monotonic() - started_s
                cpu = psutil.Process(process.pid).cpu_times()
                return seconds, cpu.user + cpu.system, _peak_mb(process.pid)
            finally:
                process.terminate()


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _peak_mb(pid: int) -> float:
    """From /proc, as rusage would count the memory of the process that started it. 0 once it has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0
