"""The system's GStreamer and Aravis, through PyGObject."""

import ctypes
from importlib import import_module
from typing import Any

from pickline.errors import PicklineError
from pickline.jetson import find_system_package


def library(name: str, version: str, package: str) -> Any:
    """`package` is Debian's, for the message if the library is missing."""
    _keep_exceptions_working()
    find_system_package("gi")
    try:
        import gi

        gi.require_version(name, version)
    except (ImportError, ValueError) as error:
        raise PicklineError(
            f"This camera needs {name}: {error}.\nInstall python3-gi and {package}, and use a venv made with "
            "--system-site-packages. deploy/install.sh does both."
        ) from error
    return import_module(f"gi.repository.{name}")


def _keep_exceptions_working() -> None:
    """PyGObject makes GStreamer's libraries global, libunwind among them, which has its own `_Unwind_Resume`.

    A C++ library that is loaded later, such as OpenVINO, would throw through libgcc and resume through libunwind,
    and the process would abort. So libgcc is made global first.
    """
    ctypes.CDLL("libgcc_s.so.1", ctypes.RTLD_GLOBAL)
