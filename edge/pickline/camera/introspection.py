"""The system's GStreamer and Aravis, through PyGObject."""

from importlib import import_module
from typing import Any

from pickline.errors import PicklineError


def library(name: str, version: str, package: str) -> Any:
    try:
        import gi

        gi.require_version(name, version)
    except (ImportError, ValueError) as error:
        raise PicklineError(
            f"This camera needs {name}: {error}.\nInstall python3-gi and {package}, and use a venv made with "
            "--system-site-packages. deploy/install.sh does both."
        ) from error
    return import_module(f"gi.repository.{name}")
