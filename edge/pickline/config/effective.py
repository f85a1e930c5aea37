"""A line's effective config: what its file says, with what its state folder adds."""

import logging
from pathlib import Path

from pickline.config.file import read_config
from pickline.config.operator_state import chosen_model
from pickline.config.schema import Config
from pickline.config.settings import anchored, readable_top_keys

log = logging.getLogger(__name__)

EXAMPLES_FILE = "examples.sqlite"
SERVICES = Path("/var/lib/pickline")


def effective_config(path: Path, source: str | None = None, live: bool = True) -> Config:
    """The config at `path`, with the line's state folder, its taught examples, and the detector last switched to.

    `source`, if given, replaces camera.source. A line that is not `live` and has no picker moves nothing. It names
    pieces as the live line does, but has a state folder only if its config names one.
    """
    config = read_config(path, source)
    state_dir = _state_dir(config.name, config.state_dir, path)
    config = config.with_model(examples=config.model.examples or _taught_examples(state_dir))
    config = config.with_detector(chosen_model(state_dir))
    if live or config.picker:
        return config.model_copy(update={"state_dir": str(state_dir)})
    return config


def examples_file(config: Config) -> Path:
    """Where a live line keeps its examples, whether it has any yet or not."""
    return Path(config.model.examples or Path(str(config.state_dir), EXAMPLES_FILE))


def state_dir_despite_faults(path: Path) -> str | None:
    """The state folder of a config that does not load. None if not even the line's name can be read."""
    try:
        keys = readable_top_keys(path)
    except OSError:
        return None
    name = keys.get("name")
    written = keys.get("state_dir", "")
    if not (isinstance(name, str) and isinstance(written, str)):
        return None
    return str(_state_dir(name, written and anchored(path.resolve().parent, written), path))


def _state_dir(name: str, written: str | None, path: Path) -> Path:
    """Unless the config names one: the service's folder, for any copy of its config, or else one beside the config."""
    if written:
        return Path(written)
    if (SERVICES / name).is_dir():
        return SERVICES / name
    return path.resolve().parent / f"{name}.state"


def _taught_examples(state_dir: Path) -> str | None:
    """None until the line has been taught."""
    file = state_dir / EXAMPLES_FILE
    try:
        file.stat()
    except PermissionError:
        log.warning("This user may not read %s, so any examples that it holds are not used.", state_dir)
        return None
    except OSError:
        return None
    return str(file)
