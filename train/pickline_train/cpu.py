"""Settings that make training on a CPU fast. None changes what is learnt."""

import ctypes
import os

import torch

from pickline_train import OMP_THREADS

_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def use_cpu_fully(threads: int | None) -> None:
    """Call after Ultralytics has chosen its device, for it leaves one core idle."""
    asked = int(OMP_THREADS) if OMP_THREADS.isdecimal() else 0
    torch.set_num_threads(threads or asked or len(os.sched_getaffinity(0)))
    # glibc hands large blocks back to the kernel, and each step would then fault all its pages in again.
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
