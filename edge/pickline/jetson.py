"""What is particular to NVIDIA's Jetson boards."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pickline.errors import PicklineError

RELEASE = Path("/etc/nv_tegra_release")


def is_jetson() -> bool:
    """A container may not show the board's files, so the image for one sets a variable."""
    return RELEASE.exists() or "PICKLINE_JETSON" in os.environ


@functools.cache
def require_onnxruntime() -> None:
    """Some of its releases abort on ARM when cores are offline, as they are in a Jetson's lower power modes."""
    if is_jetson() and subprocess.run([sys.executable, "-c", "import pickline, onnxruntime"], check=False).returncode:
        raise PicklineError(
            "ONNX Runtime, which checks each engine, does not start here. That happens while cores are offline.\n"
            "Choose the MAXN power mode with `sudo nvpmodel -m NUMBER`, at least until the engines are built."
        )


def power_mode() -> str | None:
    if not shutil.which("nvpmodel"):
        return None
    answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=10, check=False).stdout
    return found[1].strip() if (found := re.search(r"NV Power Mode: *(.+)", answer)) else None
