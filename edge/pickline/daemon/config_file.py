"""Reads and rewrites a line's config."""

import json
import logging
import math
from pathlib import Path
from typing import Any

from pickline.daemon.config import Config
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.settings import anchored, read_toml, validated
from pickline.vision.model import shipped_names

log = logging.getLogger(__name__)

EXAMPLES_FILE = "examples.sqlite"
SAME_PLACE_PX = 3
Changes = dict[tuple[str | int, ...], Any]
"""By the way to a key, such as ("picker", 0, "frame"). None removes it."""
SERVICES = Path("/var/lib/pickline")


def load_config(path: Path, source: str | None = None) -> Config:
    """Paths in the file count from the file's folder. `source`, if given, replaces camera.source."""
    config = config_as_written(path, source)
    config = config.with_model(examples=config.model.examples or _own_examples(config, path))
    # Whoever starts a line that has pickers, it must follow a disarm and remember a stop.
    return with_state_dir(config, path) if config.picker else config


def config_as_written(path: Path, source: str | None = None) -> Config:
    """With no folder for its state unless it names one."""
    data = read_toml(path)
    if source and isinstance(data.setdefault("camera", {}), dict):
        data["camera"]["source"] = source
    return _anchored(validated(Config, data, path), path.resolve(), keep_source=bool(source))


def _anchored(config: Config, file: Path, keep_source: bool) -> Config:
    camera, model, folder = config.camera, config.model, file.parent
    if not keep_source and "://" not in camera.source:
        camera = camera.model_copy(update={"source": anchored(folder, camera.source)})

    def placed(name: str | None) -> str | None:
        return name if name in (None, "none", *shipped_names()) else anchored(folder, str(name))

    model_files = {
        "file": placed(model.file),
        "segmenter": placed(model.segmenter),
        "embedder": placed(model.embedder),
        "examples": model.examples and anchored(folder, model.examples),
    }
    sections = {
        "camera": camera,
        "model": model.model_copy(update=model_files),
        "classifier": config.classifier
        and config.classifier.model_copy(update={"file": placed(config.classifier.file)}),
        "state_dir": config.state_dir and anchored(folder, config.state_dir),
        "console": config.console.anchored(folder),
    }
    return config.model_copy(update=sections)


def own_examples_file(config: Config, path: Path) -> Path:
    """Where the line keeps its examples unless model.examples says otherwise. `path` is the config's."""
    return Path(str(with_state_dir(config, path).state_dir), EXAMPLES_FILE)


def _own_examples(config: Config, path: Path) -> str | None:
    """None until the line has been taught. A recording has no state, but must be named as the live line is."""
    file = own_examples_file(config, path)
    try:
        file.stat()
    except PermissionError:
        log.warning("This user may not read %s, so any examples that it holds are not used.", file.parent)
        return None
    except OSError:
        return None
    return str(file)


def outdated_by(config: Config, changes: Changes) -> Changes:
    """Removes what was measured from the old window, if the new one lies elsewhere."""
    corners = changes["belt", "corners_px"]
    if len(corners) == 4 and max(map(math.dist, corners, config.belt.corners_px)) <= SAME_PLACE_PX:
        return {}
    arms = (index for index, each in enumerate(config.picker) if getattr(each, "frame", None))
    frames: Changes = {("picker", index, "frame"): None for index in arms}
    return frames | ({("camera", "below_mm"): None} if config.camera.below_mm else {})


def rewrite_config(path: Path, changes: Changes) -> None:
    """Keeps the comments, the file's owner and its permissions."""
    import tomlkit

    document = tomlkit.parse(path.read_bytes().decode("utf-8-sig"))
    for (*way, key), value in changes.items():
        table: Any = document
        for step in way:
            table = table[step]
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    validated(Config, document.unwrap(), path)
    try:
        write_whole(path.resolve(), document.as_string().encode())
    except OSError as error:
        lines = "\n".join(f"{'.'.join(map(str, key))} = {json.dumps(value)}" for key, value in changes.items())
        raise PicklineError(
            f"{path} cannot be written: {error.strerror}. Set these in it yourself:\n{lines}"
        ) from error


def with_state_dir(config: Config, path: Path) -> Config:
    """Unless the config names one: the service's folder, for any copy of its config, or else one beside the config."""
    usual = (
        SERVICES / config.name if (SERVICES / config.name).is_dir() else path.resolve().parent / f"{config.name}.state"
    )
    return config.model_copy(update={"state_dir": config.state_dir or str(usual)})
