"""What is particular to NVIDIA's Jetson boards."""

import re
import shutil
import subprocess
from pathlib import Path

RELEASE = Path("/etc/nv_tegra_release")


def is_jetson() -> bool:
    return RELEASE.exists()


def power_mode() -> str | None:
    if not shutil.which("nvpmodel"):
        return None
    answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=10, check=False).stdout
    return found[1].strip() if (found := re.search(r"NV Power Mode: *(.+)", answer)) else None
