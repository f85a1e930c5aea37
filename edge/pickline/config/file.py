"""Reads and rewrites a line's config."""

import json
import math
from pathlib import Path
from typing import Any

from pickline.config.schema import Config
from pickline.config.settings import anchored, read_toml, validated
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.models import shipped_names

SAME_PLACE_PX = 3
Changes = dict[tuple[str | int, ...], Any]
"""By the way to a key, such as ("picker", 0, "frame"). None removes it."""


def read_config(path: Path, source: str | None = None) -> Config:
    """The config as it is written. Its paths count from its folder. `source`, if given, replaces camera.source."""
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
