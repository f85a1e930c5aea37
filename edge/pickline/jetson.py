"""What is particular to NVIDIA's Jetson boards."""

import os
import re
import shutil
import subprocess
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

RELEASE = Path("/etc/nv_tegra_release")
SYSTEM_PACKAGES = [
    f"/usr/lib/python{sys.version_info.major}.{sys.version_info.minor}/dist-packages",
    "/usr/lib/python3/dist-packages",
]
"""Where JetPack puts TensorRT, and Ubuntu puts PyGObject."""
MAXN_REMEDY = "Choose the MAXN power mode with `sudo nvpmodel -m NUMBER`. /etc/nvpmodel.conf lists the numbers."


def is_jetson() -> bool:
    """A container may not show the board's files, so the image for one sets a variable."""
    return RELEASE.exists() or "PICKLINE_JETSON" in os.environ


def find_system_package(name: str) -> bool:
    """Whether the package can be imported. On a Jetson pip has no TensorRT, so any venv falls back on the system's."""
    if find_spec(name):
        return True
    if not is_jetson():
        return False
    folders = [folder for folder in SYSTEM_PACKAGES if PathFinder.find_spec(name, [folder])]
    # At the end of the path, the system's older numpy and the like cannot hide the venv's.
    sys.path += folders
    return bool(folders)


def power_mode() -> str | None:
    if not shutil.which("nvpmodel"):
        return None
    answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=10, check=False).stdout
    found = re.search(r"NV Power Mode: *(.+)", answer)
    return found[1].strip() if found else None
