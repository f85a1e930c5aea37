"""Reads a config, and words its faults: the key, the value and the remedy."""

import difflib
import json
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from pickline.daemon.config import VARIANTS, Config
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.vision.model import shipped_names
from pickline_bridge.address import hide_secrets

SERVICES = Path("/var/lib/pickline")


def load_config(path: Path, source: str | None = None) -> Config:
    """Paths in the file count from the file's folder. `source`, if given, replaces camera.source."""
    try:
        data = tomli.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise PicklineError(f"{path}: cannot read the config: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise PicklineError(f"{path}: the config is not UTF-8 text. Save it as UTF-8.") from error
    except tomli.TOMLDecodeError as error:
        hint = 'Text goes in "quotes", and numbers have a decimal point and no unit.'
        raise PicklineError(f"{path}: {error}.\n{hint}") from error
    if source and isinstance(data.setdefault("camera", {}), dict):
        data["camera"]["source"] = source
    return _anchored(_validated(data, path), path.resolve(), keep_source=bool(source))


def _validated(data: dict[str, Any], path: Path) -> Config:
    try:
        return Config.model_validate(data)
    except ValidationError as error:
        faults = dict.fromkeys(f"{path}: {_explain(fault)}" for fault in error.errors())
        raise PicklineError("\n".join(faults)) from None  # the original quotes passwords


def _anchored(config: Config, file: Path, keep_source: bool) -> Config:
    camera, model, folder = config.camera, config.model, file.parent
    if not keep_source and "://" not in camera.source:
        camera = camera.model_copy(update={"source": str(folder / Path(camera.source).expanduser())})
    for key in ("file", "segmenter"):
        if (name := getattr(model, key)) not in (None, "none", *shipped_names()):
            model = model.model_copy(update={key: str(folder / Path(name).expanduser())})
    state_dir = config.state_dir and str(folder / Path(config.state_dir).expanduser())
    token_file = config.console.token_file and str(folder / Path(config.console.token_file).expanduser())
    console = config.console.model_copy(update={"token_file": token_file})
    return config.model_copy(update={"camera": camera, "model": model, "state_dir": state_dir, "console": console})


def rewrite_config(path: Path, changes: Mapping[tuple[str | int, ...], Any]) -> None:
    """Sets keys, such as ("picker", 0, "frame"), and keeps the comments, the file's owner and its permissions."""
    import tomlkit

    document = tomlkit.parse(path.read_bytes().decode("utf-8-sig"))
    for (*way, key), value in changes.items():
        table: Any = document
        for step in way:
            table = table[step]
        if isinstance(value, dict):
            (inline := tomlkit.inline_table()).update(value)
            value = inline
        table[key] = value
    _validated(document.unwrap(), path)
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


def _explain(fault: ErrorDetails) -> str:
    parts = (part for part in fault["loc"] if part not in (*VARIANTS, "[key]"))
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")
    section, remedy = _locate(fault["loc"])
    if fault["type"] == "extra_forbidden":
        known = list(section.model_fields)
        near = difflib.get_close_matches(str(fault["loc"][-1]).casefold(), known, 1)
        return f"{key} is not a known key. " + (f"Did you mean {near[0]}?" if near else f"Use {', '.join(known)}.")
    if fault["type"] == "missing":
        return f"{key} is missing. Give {remedy}."
    if fault["type"] in ("model_type", "string_pattern_mismatch") or (
        isinstance(fault["input"], dict) and fault["type"] != "value_error"
    ):
        return f"{key} is {_shown(fault['input'])}. Give {remedy}."
    cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{key} is {_shown(fault['input'])}: {cause}. Give {remedy}."


def _shown(value: Any) -> str:
    """Whole sections are not quoted, for they may hold a password."""
    if isinstance(value, dict):
        return "one section"
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return "a list of sections"
    return json.dumps(hide_secrets(value) if isinstance(value, str) else value, default=str, ensure_ascii=False)


def _locate(location: tuple[int | str, ...]) -> tuple[type[BaseModel], str]:
    """The innermost section on the way to a key, and the description of the innermost known key."""
    section: type[BaseModel] = Config
    remedy, in_names = "", False
    for part in location:
        if str(part) in VARIANTS:
            section, in_names = VARIANTS[str(part)], False
        elif in_names:
            in_names = section is Config
        elif field := section.model_fields.get(str(part)):
            in_names = typing.get_origin(field.annotation) is dict
            remedy = field.description or remedy
            kinds = (field.annotation, *typing.get_args(field.annotation))
            section = next((k for k in kinds if isinstance(k, type(BaseModel)) and issubclass(k, BaseModel)), section)
    return section, remedy
