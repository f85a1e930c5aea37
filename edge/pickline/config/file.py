"""Reads and rewrites a line's config."""

import errno
import json
import math
import os
from pathlib import Path
from typing import Any

from pickline.config.schema import Config
from pickline.config.settings import anchored, read_toml, validated
from pickline.errors import PicklineError
from pickline.files import writing_whole
from pickline.models import shipped_names

SAME_PLACE_PX = 3
Changes = dict[tuple[str | int, ...], Any]
"""By the way to a key, such as ("picker", 0, "frame"). None removes it."""


def read_config(path: Path, source: str | None = None) -> Config:
    """The config as it is written. Its paths count from its folder. `source`, if given, replaces camera.source."""
    return _config_of(read_toml(path), path, source)


def _config_of(data: dict[str, Any], path: Path, source: str | None) -> Config:
    camera = data.get("camera", {})
    if source and isinstance(camera, dict):
        data = data | {"camera": camera | {"source": source}}
    return _anchored(validated(Config, data, path), path.resolve(), keep_source=bool(source))


def _anchored(config: Config, file: Path, keep_source: bool) -> Config:
    camera = config.camera
    model = config.model
    folder = file.parent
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


def outdated_by(config: Config, changes: Changes) -> Changes:
    """Removes what was measured from the old window, if the new one lies elsewhere."""
    corners = changes["belt", "corners_px"]
    if len(corners) == 4 and max(map(math.dist, corners, config.belt.corners_px)) <= SAME_PLACE_PX:
        return {}
    arms = (index for index, each in enumerate(config.picker) if getattr(each, "frame", None))
    frames: Changes = {("picker", index, "frame"): None for index in arms}
    return frames | ({("camera", "below_mm"): None} if config.camera.below_mm else {})


class ReadOnlyConfigError(PicklineError):
    """A config that cannot be written. `paste` is TOML with which a person can make the change."""

    def __init__(self, path: Path, cause: str | None, paste: str) -> None:
        super().__init__(f"{path} cannot be written: {cause}. Put these lines in it yourself:\n{paste}")
        self.paste = paste


def changed_config(path: Path, changes: Changes, source: str | None = None) -> Config:
    """The config that `rewrite_config` would leave. It writes nothing."""
    return _config_of(_changed(read_toml(path), changes), path, source)


def rewrite_config(path: Path, changes: Changes, source: str | None = None) -> None:
    """Keeps the comments, the file's owner and its permissions. `source` is for a config that has no camera.source."""
    from pickline.config.toml_editing import edited, lines_to_paste

    wanted = _changed(read_toml(path), changes)
    _config_of(wanted, path, source)
    text = edited(path.read_bytes().decode("utf-8-sig"), changes, wanted)
    if text is None:
        raise ReadOnlyConfigError(path, "its layout would be spoilt", lines_to_paste(wanted, changes))
    try:
        _write_durably(path.resolve(), text.encode())
    except OSError as error:
        raise ReadOnlyConfigError(path, error.strerror, lines_to_paste(wanted, changes)) from error


def _changed(data: dict[str, Any], changes: Changes) -> dict[str, Any]:
    for (*way, key), value in changes.items():
        table: Any = data
        for step in way:
            table = table[step] if isinstance(step, int) else table.setdefault(step, {})
        if value is None:
            table.pop(key, None)
        else:
            table[key] = json.loads(json.dumps(value))  # as TOML would give it back, with lists for tuples
    return data


def _write_durably(path: Path, data: bytes) -> None:
    # Replacing a file takes only the folder's permission, so the file's own is checked here.
    if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise PermissionError(errno.EACCES, "it is read-only")
    with writing_whole(path) as file:
        file.write(data)
        file.flush()
        os.fsync(file)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
