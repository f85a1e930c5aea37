"""The config for a program that runs a line itself."""

from pathlib import Path

from pickline.config.effective import effective_config
from pickline.config.schema import Config


def load_config(path: Path, source: str | None = None) -> Config:
    """The effective config. A line with no picker keeps a journal and a console only if it sets state_dir."""
    return effective_config(path, source, live=False)
