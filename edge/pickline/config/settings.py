"""Reads a TOML file of settings, and words its faults: the key, the value and the remedy.

Each field's description finishes the sentence "Give ...", as the remedy for a bad value.
"""

import difflib
import json
import os
import re
import typing
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

import tomli
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from pickline.errors import PicklineError
from pickline.videos import refuse_video
from pickline_bridge.address import Address, hide_secrets

MOST_BYTES = 10**6
MOST_DEPTH = 20
MOST_SHOWN = 20
_DEEP_KEY = re.compile(
    rf"""^[ \t\[]*(?:(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*\.[ \t]*){{{MOST_DEPTH}}}""", re.MULTILINE
)
"""It is looked for before parsing, since the parser's cost grows with the square of a dotted key's parts."""
_SYNTAX = (
    'Text goes in "quotes", and so does a key with spaces or accents. Numbers have a decimal point and no unit, '
    "a list has commas, and a remark begins with #."
)
S = TypeVar("S", bound="Section")
Name = Annotated[
    str, Field(pattern=r"^[\w][\w.-]{0,63}$", description="a name of up to 64 letters, digits, _, . and -")
]


class Section(BaseModel):
    """A table of a TOML file. Unknown keys are refused."""

    VARIANTS: ClassVar[dict[str, type["Section"]]] = {}
    """The tags that pydantic puts in the way to a faulty key, where a section can be of several kinds."""
    TOP_KEYS: ClassVar[tuple[str, ...]] = ()
    """The keys above the file's first section that users add later, and that no section's key can be mistaken for."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_for_a_number(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("it cannot be true or false")
        return value


def broker_url(url: str) -> str:
    if not Address.parse(url).is_broker:
        raise ValueError("it must be a broker's")
    return url


def anchored(folder: Path, name: str) -> str:
    """A path in a file of settings counts from that file's folder."""
    return str(folder / os.path.expanduser(name))  # noqa: PTH111 - Path's raises for a ~name that is no user


def read_toml(path: Path) -> dict[str, Any]:
    text = _read_text(path)
    too_deep = f"{path} is nested over {MOST_DEPTH} levels deep, so it is no config. Check its brackets and its keys."
    if _DEEP_KEY.search(text):
        raise PicklineError(too_deep)
    try:
        data = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        # A word processor's spaces and quotes look like the plain ones. The line itself may hold a password.
        found = error.doc[error.pos : error.pos + 1]
        where = "" if found.isascii() else f", at a {unicodedata.name(found, 'special character').lower()}"
        raise PicklineError(f"{path}: {error}{where}.\n{_SYNTAX}") from error
    except RecursionError:
        raise PicklineError(too_deep) from None
    except ValueError:
        raise PicklineError(f"{path}: a number has thousands of digits. Correct it.") from None
    if _is_deeper(data, MOST_DEPTH):
        raise PicklineError(too_deep)
    return data


def readable_top_keys(path: Path) -> dict[str, Any]:
    """The keys above the first section, as far as each line can be read by itself. The rest may be faulty."""
    keys: dict[str, Any] = {}
    with path.open("rb") as file:
        text = file.read(MOST_BYTES).decode("utf-8-sig", "replace")
    for line in text.splitlines():
        if line.lstrip().startswith("["):
            break
        if not _DEEP_KEY.search(line):
            with suppress(ValueError, RecursionError):
                keys |= tomli.loads(line)
    return keys


def _read_text(path: Path) -> str:
    refuse_video(path, "a config")
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise PicklineError(f"{path} is over {MOST_BYTES // 10**6} MB, so it is no config. Give a TOML file.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise PicklineError(f"{path}: cannot read the config: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise PicklineError(f"{path}: the config is not UTF-8 text. Save it as UTF-8.") from error


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(member, levels - 1) for member in members)


def validated(root: type[S], data: dict[str, Any], path: Path) -> S:
    try:
        return root.model_validate(data)
    except ValidationError as error:
        faults = error.errors()
        lines = dict.fromkeys(f"{path}: {_explain(root, fault)}" for fault in faults[:MOST_SHOWN])
        more = [f"There are {len(faults) - MOST_SHOWN:,} more faults."] if len(faults) > MOST_SHOWN else []
        raise PicklineError("\n".join([*lines, *more])) from None  # the original quotes passwords


def _explain(root: type[Section], fault: ErrorDetails) -> str:
    parts = (part for part in fault["loc"] if part not in (*root.VARIANTS, "[key]"))
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")
    section, remedy = _locate(root, fault["loc"])
    if top_key := _misplaced_top_key(root, fault):
        return f"{key}: a key belongs to the section above it. Move {top_key} to the top, above the first section."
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


def _misplaced_top_key(root: type[Section], fault: ErrorDetails) -> str | None:
    """A key that is added at the end of a file falls into its last section."""
    if fault["type"] not in ("extra_forbidden", "model_type"):
        return None
    names = [part for part in fault["loc"] if part not in root.VARIANTS]
    return str(names[-1]) if len(names) > 1 and names[-1] in root.TOP_KEYS else None


def _shown(value: Any) -> str:
    """Whole sections are not quoted, for they may hold a password."""
    if isinstance(value, dict):
        return "one section"
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return "a list of sections"
    if isinstance(value, list):
        more = ", ..." if len(value) > MOST_SHOWN else ""
        return f"[{', '.join(map(_shown, value[:MOST_SHOWN]))}{more}]"
    if isinstance(value, int) and value.bit_length() > 64:
        return "a number of more than 19 digits"
    return json.dumps(hide_secrets(value) if isinstance(value, str) else value, default=str, ensure_ascii=False)


def _locate(root: type[Section], location: tuple[int | str, ...]) -> tuple[type[BaseModel], str]:
    """The innermost section on the way to a key, and the description of the innermost known key."""
    section: type[BaseModel] = root
    remedy = ""
    in_names = False  # whether the next part is a name that the user chose, such as a material's
    for part in location:
        if str(part) in root.VARIANTS:
            section = root.VARIANTS[str(part)]
            in_names = False
        elif in_names:
            in_names = section is root
        elif field := section.model_fields.get(str(part)):
            in_names = typing.get_origin(field.annotation) is dict
            remedy = field.description or remedy
            kinds = (field.annotation, *typing.get_args(field.annotation))
            section = next((k for k in kinds if isinstance(k, type(BaseModel)) and issubclass(k, BaseModel)), section)
    return section, remedy
